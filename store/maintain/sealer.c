#include "store/maintain/sealer.h"

#include "pkg/sys/metrics.h"
#include "store/maintain/rewrite.h"
#include "store/read/head_partition.h"
#include "store/read/prefetch.h"

METRIC(seals, METRIC_HISTOGRAM, "fornax_store_seal_duration_seconds", "Time taken to seal a head.",
       NULL);

enum { MOST_TRIES = 64 };

struct sealer {
    struct catalog *catalog;
    struct follower *follower;
    int64_t takeover_age;
    pthread_mutex_t lock; /* held for a whole run, and taken before the follower's */
};

struct sealer *sealer_new(struct catalog *catalog, struct follower *follower, int64_t takeover_age,
                          struct status *st) {
    struct sealer *sealer = mem_new(struct sealer, st);
    if (sealer)
        *sealer = (struct sealer){catalog, follower, takeover_age, PTHREAD_MUTEX_INITIALIZER};
    return sealer;
}

void sealer_free(struct sealer *sealer) {
    mem_free(sealer);
}

/* A head's rows that no block has, as of one snapshot. {0} is empty. */
struct new_rows {
    struct hash128 log;
    struct slices slices;
    VEC(struct rewrite_source) sources; /* by tenant, then service */
    struct hash128 digest;              /* of which rows they are */
};

static void new_rows_release(struct new_rows *rows) {
    for (size_t i = 0; i < rows->sources.len; i++)
        picked_release(&rows->sources.at[i].picked);
    vec_release(&rows->sources);
    slices_release(&rows->slices);
}

static bool pick_new_rows(struct new_rows *rows, size_t i, struct status *st) {
    struct rewrite_source *source = &rows->sources.at[i];
    struct picked *picked = &source->picked;
    source->partition = partition_of(rows->slices.at[i]);
    if (!partition_pick(source->partition, &select_everything, PICK_ROWS_AND_IDS, picked, st))
        return false;
    struct hash128 pair[] = {
        rows->digest,
        hash_digest(str_bytes(picked->rows.at, picked->rows.len * sizeof(struct row)))};
    rows->digest = hash_digest(str_bytes(pair, sizeof pair));
    return true;
}

static bool find_new_rows(struct head_choice head, struct new_rows *out, struct status *st) {
    if (!head_partitions(head, &select_everything, TIME_RANGE_ALL, &out->slices, st))
        return false;
    partitions_sort(&out->slices);
    struct read_through through = {&out->slices, .needs = NEED_POINTS};
    bool ok = vec_resize(&out->sources, out->slices.len, st);
    for (size_t i = 0; ok && i < out->sources.len; i++)
        ok = read_through_reach(&through, i, i + 1, st) && pick_new_rows(out, i, st);
    read_through_release(&through);
    return ok;
}

/* The first day after `day` on which they have a row, or -1. */
static int64_t next_day(const struct rewrite_source *sources, size_t count, int64_t day) {
    int64_t next = -1;
    for (size_t s = 0; s < count; s++) {
        for (size_t i = 0; i < sources[s].picked.rows.len; i++) {
            int64_t found = day_of(sources[s].picked.rows.at[i].time);
            if (found > day && (next < 0 || found < next))
                next = found;
        }
    }
    return next;
}

struct sealing {
    struct bucket *bucket;
    const struct new_rows *rows;
    struct read_through through;
    struct block_metas *blocks;
};

/* Of the sources from `first` up to `end`, which are of one tenant. */
static bool write_block(struct sealing *s, size_t first, size_t end, int64_t day,
                        struct status *st) {
    const struct rewrite_source *sources = s->rows->sources.at;
    struct block_writer writer;
    block_writer_init(&writer, s->bucket, sources[first].partition->tenant, clock_unix());
    bool ok = vec_push(&writer.footer.sources, s->rows->log, st);
    for (size_t i = first; ok && i < end; i++)
        ok = read_through_reach(&s->through, i, i + 1, st) &&
             rewrite_part(&writer, &(struct rewrite){&sources[i], 1, .day = day}, st);
    if (ok)
        ok = block_writer_finish(&writer, s->blocks, st);
    block_writer_release(&writer);
    return ok;
}

static bool write_blocks(struct bucket *bucket, const struct new_rows *rows,
                         struct block_metas *out, struct status *st) {
    struct sealing s = {bucket, rows, {&rows->slices, .needs = NEED_SAMPLES | NEED_SYMBOLS}, out};
    bool ok = true;
    for (size_t first = 0, end = 0; ok && first < rows->sources.len; first = end) {
        const struct rewrite_source *sources = &rows->sources.at[first];
        while (end < rows->sources.len &&
               str_equal(sources->partition->tenant, rows->sources.at[end].partition->tenant))
            end++;
        for (int64_t day = -1; ok && (day = next_day(sources, end - first, day)) >= 0;)
            ok = write_block(&s, first, end, day, st);
    }
    read_through_release(&s.through);
    return ok;
}

/* The blocks that have been written, and for which rows. If a commit loses only because another
 * block appeared, and that block has none of these rows, they serve again. */
struct draft {
    struct change change;
    struct hash128 digest;
    bool written;       /* whole; otherwise `change` may hold some of them */
    int64_t generation; /* of the latest try */
};

static void discard(struct catalog *catalog, struct draft *draft) {
    trash_add_blocks(catalog_trash(catalog), &draft->change.add, 0);
    draft->change.add.len = 0;
    draft->written = false;
}

static bool commit_rows(struct catalog *catalog, const struct manifest *searched,
                        const struct new_rows *rows, struct draft *draft, struct status *st) {
    bool still_serves = draft->written && hash128_equal(&draft->digest, &rows->digest) &&
                        draft->change.epoch == searched->epoch;
    if (!still_serves) {
        discard(catalog, draft);
        draft->digest = rows->digest;
        draft->change.epoch = searched->epoch;
        if (!write_blocks(catalog_options(catalog)->bucket, rows, &draft->change.add, st))
            return false;
    }
    draft->change.searched = searched;
    bool ok = catalog_commit(catalog, &draft->change, st);
    draft->written = draft->change.add.len > 0;
    return ok;
}

/* A head that is no longer listed was sealed by another process, which is as good. */
static bool try_to_seal(struct catalog *catalog, struct head *head, struct draft *draft,
                        struct status *st) {
    struct catalog_snapshot *snapshot = catalog_snapshot(catalog, st);
    if (!snapshot)
        return false;
    const struct manifest *manifest = &snapshot->generation->manifest;
    struct head_choice choice = {snapshot, head, .visible = head->visible};
    struct new_rows rows = {.log = head->id};
    draft->generation = manifest->generation;
    bool ok =
        !manifest_has_log(manifest, &head->id) ||
        (find_new_rows(choice, &rows, st) && commit_rows(catalog, manifest, &rows, draft, st));
    new_rows_release(&rows);
    catalog_snapshot_release(snapshot);
    return ok;
}

/* What is gone is lost, unless a newer manifest has replaced it. */
static bool is_worth_another_try(struct catalog *catalog, const struct draft *draft,
                                 struct status *failure) {
    if (failure->code != STATUS_STALE)
        return failure->code == STATUS_ABORTED;
    if (!catalog_reload(catalog, failure))
        return false;
    struct generation *newest = catalog_acquire(catalog);
    bool has_changed = newest->manifest.generation != draft->generation;
    generation_release(newest);
    if (!has_changed)
        failure->code = STATUS_DATA_LOSS;
    return has_changed;
}

static bool seal(struct catalog *catalog, struct head *head, struct status *st) {
    int64_t began = clock_steady();
    struct draft draft = {.change = {.remove_log = &head->id}};
    bool ok = try_to_seal(catalog, head, &draft, st);
    for (int tries = 1; !ok && tries < MOST_TRIES && is_worth_another_try(catalog, &draft, st);
         tries++)
        ok = try_to_seal(catalog, head, &draft, st);
    discard(catalog, &draft);
    vec_release(&draft.change.add);
    if (ok)
        metric_observe(&seals, (double)(clock_steady() - began) / CLOCK_SECOND, NULL);
    return ok;
}

static bool is_due(const struct sealer *sealer, const struct head *head, bool all) {
    if (head->own)
        return head->finished;
    return all || clock_unix() - head->created > sealer->takeover_age;
}

bool sealer_run(struct sealer *sealer, bool all, struct status *st) {
    pthread_mutex_lock(&sealer->lock);
    struct generation *generation = catalog_acquire(sealer->catalog);
    bool ok = true;
    for (size_t i = 0; i < generation->manifest.logs.len; i++) {
        struct head *head = generation->heads[i];
        struct status failure;
        if (!is_due(sealer, head, all))
            continue;
        if (!follower_close_log(sealer->follower, head, &failure) ||
            !seal(sealer->catalog, head, &failure)) {
            *st = failure;
            ok = false;
        }
    }
    generation_release(generation);
    pthread_mutex_unlock(&sealer->lock);
    return ok;
}

/* Its writer may live, and would go on acknowledging pushes into a log that nobody lists. What it
 * wrote until it was stopped is read too.
 */
bool sealer_salvage(struct sealer *sealer, struct head *head, struct status *st) {
    const struct catalog_options *options = catalog_options(sealer->catalog);
    const struct headlog_ops *logs = options->logs;
    if (logs->close_damaged &&
        !(logs->close_damaged(options->bucket, head, st) &&
          logs->audit(catalog_fetcher(sealer->catalog), head, LOG_EVERY_BYTE, false, st)))
        return false;
    pthread_mutex_lock(&sealer->lock);
    bool ok = seal(sealer->catalog, head, st);
    pthread_mutex_unlock(&sealer->lock);
    return ok;
}
