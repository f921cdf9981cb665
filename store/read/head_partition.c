/* A head goes on growing while it is read. A row belongs to the snapshot only if its group was
 * visible then. Its stacks were added before that, so the number of stacks at any later moment
 * covers them. */
#include "store/read/head_partition.h"

#include "store/read/answers.h"
#include "store/read/retries.h"

enum { BATCH_BYTES = 256 * 1024 };

struct head_partition {
    struct partition partition;
    struct head_choice head;
    struct head_part *part;
};

/* With the part's lock held. */
static bool pick_series(const struct head_partition *p, const struct selection *selection,
                        enum pick_detail detail, uint32_t id, struct picked *out,
                        struct status *st) {
    const struct head_part *part = p->part;
    uint32_t visible = p->head.snapshot->visible[p->head.index];
    size_t first = out->rows.len;
    for (uint32_t link = id < part->last_rows.len ? part->last_rows.at[id] : 0; link;
         link = part->rows.at[link - 1].previous) {
        const struct head_row *row = &part->rows.at[link - 1];
        if (row->group > visible || !time_range_has(p->partition.range, row->row.time))
            continue;
        if (detail == PICK_SERIES)
            return picked_add_series(out, &part->series, id, first, st);
        if (!selection_takes_profile(selection, &row->id))
            continue;
        if (!vec_push(&out->rows, row->row, st) || !vec_push(&out->ids, row->id, st))
            return false;
    }
    return out->rows.len == first || picked_add_series(out, &part->series, id, first, st);
}

static bool pick(const struct partition *partition, const struct selection *selection,
                 enum pick_detail detail, struct picked *out, struct status *st) {
    const struct head_partition *p = (const struct head_partition *)partition;
    struct ids matched = {0};
    bool ok = true;
    pthread_rwlock_rdlock(&p->part->lock);
    if (time_range_meets(p->part->times, partition->range))
        ok = series_select(&p->part->series, selection->selector, &matched, st);
    for (size_t i = 0; ok && i < matched.len; i++)
        ok = pick_series(p, selection, detail, matched.at[i], out, st);
    pthread_rwlock_unlock(&p->part->lock);
    vec_release(&matched);
    return ok &&
           retries_drop(p->head.snapshot, p->head.first_earlier, p->head.index, partition, out, st);
}

static struct column spans_of(const struct row *row) {
    struct column spans = row->column;
    spans.bytes += spans.size;
    spans.size = row->span_size;
    return spans;
}

/* The columns, in batches that threads share out. */
struct batches {
    const struct column *columns;
    const struct column_visitor *visitor;
    struct ids ends;
};

static bool visit_batch(void *arg, size_t batch, unsigned lane, struct status *st) {
    const struct batches *b = arg;
    if (!cancel_check(b->visitor->cancel, st))
        return false;
    for (uint32_t i = batch ? b->ends.at[batch - 1] : 0; i < b->ends.at[batch]; i++)
        if (!b->visitor->visit(b->visitor->arg, i, b->columns[i].bytes, lane, st))
            return false;
    return true;
}

static bool visit(const struct partition *partition, const struct column *columns, size_t count,
                  const struct column_visitor *visitor, struct status *st) {
    (void)partition;
    struct batches b = {.columns = columns, .visitor = visitor};
    bool ok = true;
    for (size_t i = 0, bytes = 0; ok && i < count; i++) {
        bytes += columns[i].size;
        if (bytes >= BATCH_BYTES || i + 1 == count) {
            ok = vec_push(&b.ends, (uint32_t)i + 1, st);
            bytes = 0;
        }
    }
    if (ok)
        ok = pool_for_lanes(visitor->pool, visitor->lanes, b.ends.len, visit_batch, &b, st);
    vec_release(&b.ends);
    return ok;
}

static void unlock(void *part) {
    pthread_rwlock_unlock(&((struct head_part *)part)->lock);
}

/* Pushes to the partition wait until they are released. */
static bool symbols(const struct slice *slice, struct symdb_ref *out, struct status *st) {
    (void)st;
    struct head_part *part = ((const struct head_partition *)slice)->part;
    pthread_rwlock_rdlock(&part->lock);
    *out = (struct symdb_ref){part->db, unlock, part};
    return true;
}

static const struct partition_ops partition_ops = {
    .pick = pick, .spans_of = spans_of, .visit = visit};
static const struct slice_ops slice_ops = {PARTITION_ANSWERS, .symbols = symbols};

static uint32_t count_stacks(struct head_part *part) {
    pthread_rwlock_rdlock(&part->lock);
    uint32_t count = (uint32_t)part->db->nodes.len;
    pthread_rwlock_unlock(&part->lock);
    return count;
}

bool head_partitions(struct head_choice choice, const struct selection *selection,
                     struct time_range range, struct slices *out, struct status *st) {
    struct head *head = choice.snapshot->generation->heads[choice.index];
    struct head_part *part;
    for (size_t i = 0; (part = head_part_at(head, i)) != NULL; i++) {
        if (!selection_takes_tenant(selection, part->tenant) ||
            !selection_takes_service(selection, part->service))
            continue;
        struct head_partition *p = arena_new(&out->arena, struct head_partition, st);
        if (!p)
            return false;
        struct slice slice = {.ops = &slice_ops,
                              .stack_count = count_stacks(part),
                              .id = {head->id, part->index},
                              .cache = head->cache,
                              .is_recent = true};
        p->partition =
            (struct partition){slice, &partition_ops, part->tenant, part->service, .range = range};
        p->head = choice;
        p->part = part;
        if (!vec_push(out, &p->partition.slice, st))
            return false;
    }
    return true;
}
