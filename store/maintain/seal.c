/* Sealing: a closed head becomes a block for each of its tenants and days, in one commit that also
 * drops its log. */
#include "pkg/sys/metrics.h"
#include "store/maintain/rewrite.h"

METRIC(seals, METRIC_HISTOGRAM, "fornax_store_seal_duration_seconds", "Time taken to seal a head.",
       NULL);

enum { MOST_TRIES = 16 };

/* A head's rows that no block has, as of one snapshot. */
struct harvest {
    struct snapshot *snapshot;
    struct slices slices;
    VEC(struct rewrite_source) sources;
    bool listed;
    struct hash128 digest; /* of which rows they are */
};

static void harvest_release(struct harvest *h) {
    for (size_t i = 0; i < h->sources.len; i++)
        picked_release(&h->sources.at[i].picked);
    vec_release(&h->sources);
    slices_release(&h->slices);
    snapshot_release(h->snapshot);
}

static bool harvest(struct store *store, const struct head *head, struct harvest *h,
                    struct status *st) {
    if (!(h->snapshot = snapshot_of_catalog(store, st)))
        return false;
    const struct catalog *catalog = h->snapshot->catalog;
    size_t index = 0;
    while (index < catalog->manifest.logs.len && catalog->heads[index] != head)
        index++;
    h->listed = index < catalog->manifest.logs.len;
    h->snapshot->first_head = index;
    if (h->listed &&
        !slices_of_head(h->snapshot, index, &select_everything, TIME_RANGE_ALL, &h->slices, st))
        return false;
    slices_sort(&h->slices);
    if (!vec_resize(&h->sources, h->slices.len, st))
        return false;
    for (size_t i = 0; i < h->sources.len; i++) {
        struct rewrite_source *source = &h->sources.at[i];
        source->slice = &h->slices.at[i];
        if (!slice_pick(source->slice, &select_everything, true, &source->picked, st))
            return false;
        const struct picked *picked = &source->picked;
        struct hash128 pair[] = {
            h->digest,
            hash_digest(str_bytes(picked->rows.at, picked->rows.len * sizeof(struct row)))};
        h->digest = hash_digest(str_bytes(pair, sizeof pair));
    }
    return true;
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

static bool write_tenant(struct store *store, const struct rewrite_source *sources, size_t count,
                         struct block_metas *out, struct status *st) {
    bool ok = true;
    for (int64_t day = -1; ok && (day = next_day(sources, count, day)) >= 0;) {
        struct block_writer writer;
        block_writer_init(&writer, store->options.bucket, sources->slice->tenant, clock_unix());
        for (size_t i = 0; ok && i < count; i++)
            ok = rewrite_part(&writer, &sources[i], 1, day, NULL, st);
        ok = ok && block_writer_finish(&writer, out, st);
        block_writer_release(&writer);
    }
    return ok;
}

static bool write_blocks(struct store *store, const struct harvest *h, struct block_metas *out,
                         struct status *st) {
    const struct rewrite_source *sources = h->sources.at;
    for (size_t first = 0, end = 0; first < h->sources.len; first = end) {
        while (end < h->sources.len &&
               str_equal(sources[first].slice->tenant, sources[end].slice->tenant))
            end++;
        if (!write_tenant(store, &sources[first], end - first, out, st))
            return false;
    }
    return true;
}

/* The blocks that have been written, and for which rows. If a commit loses only because another
 * block appeared, and that block has none of these rows, they serve again. */
struct draft {
    struct change change;
    struct hash128 digest;
    bool written; /* whole; otherwise `change` may hold some of them */
};

static void discard(struct store *store, struct draft *draft) {
    trash_blocks(store, &draft->change.add, 0);
    draft->change.add.len = 0;
    draft->written = false;
}

static bool try_to_seal(struct store *store, const struct head *head, struct draft *draft,
                        struct status *st) {
    struct harvest h = {0};
    bool ok = harvest(store, head, &h, st);
    if (ok && h.listed) {
        const struct manifest *manifest = &h.snapshot->catalog->manifest;
        if (!draft->written || !hash128_equal(&draft->digest, &h.digest) ||
            draft->change.epoch != manifest->epoch)
            discard(store, draft);
        draft->digest = h.digest;
        draft->change.epoch = manifest->epoch;
        draft->change.searched = manifest;
        ok = draft->written = draft->written || write_blocks(store, &h, &draft->change.add, st);
        ok = ok && commit_change(store, &draft->change, st);
        draft->written &= draft->change.add.len > 0;
    }
    harvest_release(&h);
    return ok;
}

bool seal_remains(struct store *store, struct head *head, struct status *st) {
    int64_t began = clock_steady();
    struct draft draft = {.change = {.remove_log = &head->id}};
    bool ok = false;
    for (int tries = 0; !ok && tries < MOST_TRIES; tries++) {
        ok = try_to_seal(store, head, &draft, st);
        if (!ok && st->code != STATUS_ABORTED &&
            !(st->code == STATUS_NOT_FOUND && catalog_reload(store, &(struct status){0})))
            break;
    }
    discard(store, &draft);
    vec_release(&draft.change.add);
    if (ok)
        metric_observe(&seals, (double)(clock_steady() - began) / CLOCK_SECOND, NULL);
    return ok;
}

static bool is_due(struct store *store, const struct head *head, bool all) {
    if (head->own)
        return writer_is_done_with(store, head);
    return all || !store_is_shared(store) ||
           (store->options.compacts && clock_unix() - head->created > store->options.dead_log_age);
}

/* One that fails does not hold the others up. */
bool seal_heads(struct store *store, bool all, struct status *st) {
    if (all)
        writer_close_head(store, INT64_MAX);
    pthread_mutex_lock(&store->seal_lock);
    struct catalog *catalog = catalog_acquire(store);
    bool ok = true;
    for (size_t i = 0; i < catalog->manifest.logs.len; i++) {
        struct head *head = catalog->heads[i];
        struct status failure;
        if (is_due(store, head, all) && !(catalog_check_log(store, head, true, &failure) &&
                                          seal_remains(store, head, &failure))) {
            *st = failure;
            ok = false;
        }
    }
    catalog_release(store, catalog);
    pthread_mutex_unlock(&store->seal_lock);
    return ok;
}
