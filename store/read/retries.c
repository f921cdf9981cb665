/* A retry counts once. It may have reached another head, even another process's, so each row of a
 * head is looked for wherever its time could also be: in blocks, which never share a row, and in
 * the heads before it. */
#include "store/read/snapshot_internal.h"

static void find_in_head(struct head_part *part, uint32_t visible, const struct picked *picked,
                         struct time_range times, bool *found) {
    pthread_rwlock_rdlock(&part->lock);
    for (size_t s = 0; time_range_meets(part->times, times) && s < picked->series.len; s++) {
        const struct picked_series *series = &picked->series.at[s];
        uint32_t id;
        if (!series_find(&part->series, series->labels, &id))
            continue;
        for (size_t i = series->first; i < series->first + series->count; i++)
            found[i] |=
                head_has_row(part, id, picked->rows.at[i].time, &picked->ids.at[i], visible);
    }
    pthread_rwlock_unlock(&part->lock);
}

/* Rows and ids are read only once a time calls for them, which is rare. */
struct search {
    const struct block *block;
    const struct block_rows *rows;
    const struct hash128 *ids;
    struct cache_pin *rows_pin, *ids_pin;
};

static bool find_row(struct search *s, uint32_t series, int64_t time, const struct hash128 *id,
                     bool *found, struct status *st) {
    uint32_t at, end;
    if (!s->rows && !(s->rows = block_rows(s->block, &s->rows_pin, st)))
        return false;
    scope_range(s->rows, series, (struct time_range){time, time}, &at, &end);
    if (at < end && !s->ids && !(s->ids = block_ids(s->block, &s->ids_pin, st)))
        return false;
    for (; at < end; at++)
        *found |= hash128_equal(&s->ids[s->rows->scope_rows.at[at]], id);
    return true;
}

static bool find_in_block(const struct block *block, const struct picked *picked, bool *found,
                          struct status *st) {
    struct search search = {.block = block};
    struct cache_pin *pin;
    const struct block_series *stored = block_series(block, &pin, st);
    bool ok = stored != NULL;
    for (size_t s = 0; ok && s < picked->series.len; s++) {
        const struct picked_series *series = &picked->series.at[s];
        uint32_t id;
        if (!series_find(&stored->index, series->labels, &id))
            continue;
        for (size_t i = series->first; ok && i < series->first + series->count; i++)
            if (time_range_has(stored->summaries.at[id].times, picked->rows.at[i].time))
                ok = find_row(&search, id, picked->rows.at[i].time, &picked->ids.at[i], &found[i],
                              st);
    }
    cache_unpin(pin);
    cache_unpin(search.rows_pin);
    cache_unpin(search.ids_pin);
    return ok;
}

static bool find_in_blocks(const struct slice *slice, const struct picked *picked,
                           struct time_range times, bool *found, struct status *st) {
    const struct snapshot *snapshot = slice->snapshot;
    const struct block_metas *blocks = &snapshot->catalog->manifest.blocks;
    struct matcher service = {.name = STR(LABEL_SERVICE), .value = slice->service};
    struct selection partition = {.tenants = &slice->tenant,
                                  .tenant_count = 1,
                                  .selector = &(struct selector){.at = &service, .len = 1}};
    struct slices others = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < blocks->len; i++)
        ok = slices_of_block(snapshot->store, &blocks->at[i], &partition, times, &others, st);
    for (size_t i = 0; ok && i < others.len; i++)
        ok = find_in_block(&others.at[i].block, picked, found, st);
    slices_release(&others);
    return ok;
}

bool drop_retries(const struct slice *slice, struct picked *picked, struct status *st) {
    const struct snapshot *snapshot = slice->snapshot;
    if (!picked->rows.len)
        return true;
    bool *found = mem_array(picked->rows.len, sizeof *found, st);
    if (!found)
        return false;
    struct time_range times = picked_times(picked);
    for (size_t i = snapshot->first_head; i < slice->head_index; i++) {
        struct head_part *part =
            head_find_part(snapshot->catalog->heads[i], slice->tenant, slice->service);
        if (part)
            find_in_head(part, snapshot->visible[i], picked, times, found);
    }
    bool ok = find_in_blocks(slice, picked, times, found, st);
    if (ok)
        picked_drop(picked, found);
    mem_free(found);
    return ok;
}
