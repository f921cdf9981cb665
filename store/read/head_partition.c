/* A head goes on growing while it is read. A row belongs to the snapshot only if its group was
 * visible then. */
#include "store/read/head_partition.h"

#include "store/head/head_index.h"
#include "store/read/answers.h"
#include "store/read/page_scan.h"
#include "store/read/retries.h"

enum { BATCH_BYTES = 256 * 1024 };

struct head_partition {
    struct partition partition;
    struct head_choice choice;
    struct head_part *part;
};

static bool takes_row(struct head_choice choice, struct time_range range,
                      const struct head_row *row) {
    return row->group <= choice.visible && time_range_has(range, row->row.time);
}

/* With the part's lock held. */
static bool pick_series(const struct head_partition *p, const struct selection *selection,
                        enum pick_detail detail, uint32_t id, struct picked *out,
                        struct status *st) {
    const struct head_part *part = p->part;
    size_t first = out->rows.len;
    for (uint32_t link = id < part->last_rows.len ? part->last_rows.at[id] : 0; link;
         link = part->rows.at[link - 1].previous) {
        const struct head_row *row = &part->rows.at[link - 1];
        if (!cancel_step(0, st))
            return false;
        if (!takes_row(p->choice, p->partition.range, row))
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

bool head_pick_all(const struct partition *partition, const struct selection *selection,
                   enum pick_detail detail, struct picked *out, struct status *st) {
    const struct head_partition *p = (const struct head_partition *)partition;
    struct ids matched = {0};
    pthread_rwlock_rdlock(&p->part->lock);
    bool ok =
        series_select_growing(&p->part->series, &p->part->lock, selection->selector, &matched, st);
    for (size_t i = 0; ok && i < matched.len; i++)
        ok = pick_series(p, selection, detail, matched.at[i], out, st);
    pthread_rwlock_unlock(&p->part->lock);
    vec_release(&matched);
    return ok;
}

static bool pick(const struct partition *partition, const struct selection *selection,
                 enum pick_detail detail, struct picked *out, struct status *st) {
    struct head_choice choice = ((const struct head_partition *)partition)->choice;
    return head_pick_all(partition, selection, detail, out, st) &&
           retries_drop(choice.snapshot, choice.earlier, partition, out, st);
}

/* A head in memory. */

static struct column spans_in_memory(const struct row *row) {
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

static bool visit_memory(const struct partition *partition, const struct column *columns,
                         size_t count, const struct column_visitor *visitor, struct status *st) {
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
static bool symbols_in_memory(const struct slice *slice, struct symdb_ref *out, struct status *st) {
    (void)st;
    struct head_part *part = ((const struct head_partition *)slice)->part;
    pthread_rwlock_rdlock(&part->lock);
    *out = (struct symdb_ref){part->db, unlock, .holder = part};
    return true;
}

static bool want_rivals(const struct partition *partition, const struct wanting *wanting,
                        struct pieces *out, struct status *st) {
    const struct head_partition *p = (const struct head_partition *)partition;
    struct retry_search search = {p->choice.snapshot, partition, head_pick_all};
    return !(wanting->needs & (NEED_POINTS | NEED_SUM | NEED_GROUP_SUMS)) ||
           retries_want(&search, wanting, out, st);
}

/* An indexed copy. */

/* The part's table of pages may move while the columns are read, so they get a copy of it. */
static bool visit_pages(const struct partition *partition, const struct column *columns,
                        size_t count, const struct column_visitor *visitor, struct status *st) {
    const struct head_partition *p = (const struct head_partition *)partition;
    pthread_rwlock_rdlock(&p->part->lock);
    size_t pages = p->part->pages.len;
    struct extent *extents = mem_array_raw(pages, sizeof *extents, st);
    uint32_t *groups = extents ? mem_array_raw(pages, sizeof *groups, st) : NULL;
    if (groups) {
        memcpy(extents, p->part->pages.at, pages * sizeof *extents);
        memcpy(groups, p->part->page_groups.at, pages * sizeof *groups);
    }
    pthread_rwlock_unlock(&p->part->lock);
    struct page_table table = {partition->fetcher, p->choice.head->id, extents, groups,
                               .count = pages};
    bool ok = groups && page_scan(&table, columns, count, visitor, st);
    mem_free(extents);
    mem_free(groups);
    return ok;
}

static bool symbols_in_pieces(const struct slice *slice, struct symdb_ref *out, struct status *st) {
    const struct head_partition *p = (const struct head_partition *)slice;
    struct symdb *db =
        head_index_symbols(p->partition.fetcher, p->choice.head, p->part, slice->stack_count, st);
    if (db)
        *out = symdb_ref_owned(db);
    return db != NULL;
}

/* A piece has all of the part's series, so it is wanted if any of them is selected. */
static bool want_pieces(const struct partition *partition, const struct wanting *wanting,
                        struct pieces *out, struct status *st) {
    enum { READS_SAMPLES = NEED_SAMPLES | NEED_SPANS | NEED_SUM | NEED_GROUP_SUMS };
    const struct head_partition *p = (const struct head_partition *)partition;
    if (!want_rivals(partition, wanting, out, st))
        return false;
    bool reads_samples =
        (wanting->needs & READS_SAMPLES) || selection_names_spans(wanting->selection);
    if (wanting->stage != STAGE_SAMPLES || !reads_samples)
        return true;
    const struct head *head = p->choice.head;
    struct ids matched = {0};
    pthread_rwlock_rdlock(&p->part->lock);
    bool ok = series_select_growing(&p->part->series, &p->part->lock, wanting->selection->selector,
                                    &matched, st);
    if (ok && matched.len && (wanting->needs & NEED_SYMBOLS))
        ok = head_index_want_symbols(head, p->part, partition->slice.stack_count, out, st);
    if (ok && matched.len)
        ok = head_index_want_samples(head, p->part, partition->range, out, st);
    pthread_rwlock_unlock(&p->part->lock);
    vec_release(&matched);
    return ok;
}

static const struct head_kind {
    struct slice_ops slice;
    struct partition_ops partition;
} in_memory =
    {{PARTITION_ANSWERS, .symbols = symbols_in_memory},
     {.pick = pick, .spans_of = spans_in_memory, .visit = visit_memory, .want = want_rivals}},
  indexed = {{PARTITION_ANSWERS, .symbols = symbols_in_pieces},
             {.pick = pick, .spans_of = spans_in_page, .visit = visit_pages, .want = want_pieces}};

/* The stacks that its rows within the range can have; 0 if there is no such row. So the names that
 * were made for a range go on serving it, however the head grows. */
static uint32_t count_stacks(struct head_part *part, struct head_choice choice,
                             struct time_range range, struct time_range *times) {
    uint32_t count = 0;
    pthread_rwlock_rdlock(&part->lock);
    *times = time_range_overlap(part->times, range);
    for (size_t i = times->min <= times->max ? part->rows.len : 0; !count && i--;)
        if (takes_row(choice, range, &part->rows.at[i]))
            count = part->rows.at[i].stacks;
    pthread_rwlock_unlock(&part->lock);
    return count;
}

static bool add_partition(struct head_choice choice, struct head_part *part,
                          struct time_range range, struct slices *out, struct status *st) {
    struct time_range times;
    uint32_t stacks = count_stacks(part, choice, range, &times);
    if (!stacks)
        return true;
    struct head_partition *p = arena_new(&out->arena, struct head_partition, st);
    if (!p)
        return false;
    const struct head_kind *kind = choice.head->is_indexed ? &indexed : &in_memory;
    struct slice slice = {.ops = &kind->slice,
                          .stack_count = stacks,
                          .tenant = part->tenant,
                          .service = part->service,
                          .id = {choice.head->cache_id, part->index},
                          .cache = choice.head->cache,
                          .is_recent = true,
                          .times = times};
    struct fetcher fetcher = catalog_fetcher(choice.snapshot->generation->catalog);
    *p = (struct head_partition){{slice, &kind->partition, fetcher, .range = range}, choice, part};
    return vec_push(out, &p->partition.slice, st);
}

bool head_partitions(struct head_choice choice, const struct selection *selection,
                     struct time_range range, struct slices *out, struct status *st) {
    struct head_part *part;
    for (size_t i = 0; (part = head_part_at(choice.head, i)) != NULL; i++) {
        bool takes = selection_takes_tenant(selection, part->tenant);
        if (takes && !selection_takes_service(selection, part->service, &takes, st))
            return false;
        if (takes && !add_partition(choice, part, range, out, st))
            return false;
    }
    return true;
}
