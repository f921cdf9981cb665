#include "store/read/retries.h"

#include "store/read/block_partition.h"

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
    if (!s->rows)
        s->rows = block_rows(s->block, &s->rows_pin, st);
    if (!s->rows)
        return false;
    uint32_t at, end;
    block_rows_in_range(s->rows, series, (struct time_range){time, time}, &at, &end);
    if (at == end)
        return true;
    if (!s->ids)
        s->ids = block_ids(s->block, &s->ids_pin, st);
    if (!s->ids)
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

/* The blocks' partitions that may have rows of this one at those times. */
static bool list_rivals(const struct generation *generation, const struct partition *partition,
                        struct time_range times, struct slices *out, struct status *st) {
    struct service_selection service;
    select_service(&service, &partition->tenant, partition->service);
    return tenant_partitions(generation, partition->tenant, &service.selection, times, out, st);
}

bool retries_want(const struct catalog_snapshot *snapshot, const struct partition *partition,
                  struct time_range times, const struct wanting *wanting, struct pieces *out,
                  struct status *st) {
    struct selection selection = {.selector = wanting->selection->selector};
    struct wanting rows = {wanting->stage, &selection, NEED_POINTS};
    struct slices others = {0};
    bool ok = list_rivals(snapshot->generation, partition, times, &others, st);
    for (size_t i = 0; ok && i < others.len; i++)
        ok = partition_of(others.at[i])->ops->want(partition_of(others.at[i]), &rows, out, st);
    slices_release(&others);
    return ok;
}

static bool find_in_blocks(const struct generation *generation, const struct partition *partition,
                           const struct picked *picked, struct time_range times, bool *found,
                           struct status *st) {
    struct slices others = {0};
    bool ok = list_rivals(generation, partition, times, &others, st);
    for (size_t i = 0; ok && i < others.len; i++)
        ok = find_in_block(block_of_slice(others.at[i]), picked, found, st);
    slices_release(&others);
    return ok;
}

static struct time_range picked_times(const struct picked *picked) {
    struct time_range times = TIME_RANGE_EMPTY;
    for (size_t i = 0; i < picked->rows.len; i++)
        time_range_add(&times,
                       (struct time_range){picked->rows.at[i].time, picked->rows.at[i].time});
    return times;
}

bool retries_drop(const struct catalog_snapshot *snapshot, size_t heads,
                  const struct partition *partition, struct picked *picked, struct status *st) {
    if (!picked->rows.len)
        return true;
    bool *found = mem_array(picked->rows.len, sizeof *found, st);
    if (!found)
        return false;
    struct time_range times = picked_times(picked);
    for (size_t i = 0; i < heads; i++) {
        struct head *head = snapshot->generation->heads[i];
        struct head_part *part = head_find_part(head, partition->tenant, partition->service);
        if (part)
            find_in_head(part, snapshot->visible[i], picked, times, found);
    }
    bool ok = find_in_blocks(snapshot->generation, partition, picked, times, found, st);
    if (ok)
        picked_drop(picked, found);
    mem_free(found);
    return ok;
}
