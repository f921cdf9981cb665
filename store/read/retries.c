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
    bool only_times; /* it reads no ids, and finds a row by its series and time alone */
};

static bool find_row(struct search *s, uint32_t series, int64_t time, const struct hash128 *id,
                     bool *found, struct status *st) {
    if (!s->rows)
        s->rows = block_rows(s->block, &s->rows_pin, st);
    if (!s->rows)
        return false;
    uint32_t at, end;
    block_rows_in_range(s->rows, series, (struct time_range){time, time}, &at, &end);
    *found |= s->only_times && at < end;
    if (at == end || s->only_times)
        return true;
    if (!s->ids)
        s->ids = block_ids(s->block, &s->ids_pin, st);
    if (!s->ids)
        return false;
    for (; at < end; at++)
        *found |= hash128_equal(&s->ids[s->rows->scope_rows.at[at]], id);
    return true;
}

static bool find_in_block(struct search search, const struct picked *picked, bool *found,
                          struct status *st) {
    struct cache_pin *pin;
    const struct block_series *stored = block_series(search.block, &pin, st);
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
    select_service(&service, &partition->slice.tenant, partition->slice.service);
    return tenant_partitions(generation, partition->slice.tenant, &service.selection, times, out,
                             st);
}

static bool want_ids(const struct block *block, const struct picked *picked, struct pieces *out,
                     struct status *st) {
    size_t before = out->len;
    if (!block_want_section(block, SECTION_IDS, out, st))
        return false;
    if (out->len == before)
        return true;
    bool *found = mem_array(picked->rows.len, sizeof *found, st);
    bool ok = found && find_in_block((struct search){block, .only_times = true}, picked, found, st);
    if (ok && !memchr(found, true, picked->rows.len))
        out->len = before;
    mem_free(found);
    return ok;
}

bool retries_want(const struct retry_search *search, const struct wanting *wanting,
                  struct pieces *out, struct status *st) {
    struct selection selection = {.selector = wanting->selection->selector};
    struct wanting rows = {wanting->stage, &selection, .needs = NEED_POINTS};
    struct slices others = {0};
    struct picked picked = {0};
    bool ok = list_rivals(search->snapshot->generation, search->partition,
                          search->partition->slice.times, &others, st);
    bool of_ids = wanting->stage == STAGE_SAMPLES;
    if (ok && of_ids && others.len)
        ok = search->pick_all(search->partition, wanting->selection, PICK_ROWS, &picked, st);
    for (size_t i = 0; ok && i < others.len; i++) {
        const struct partition *rival = partition_of(others.at[i]);
        ok = of_ids ? want_ids(block_of_slice(others.at[i]), &picked, out, st)
                    : rival->ops->want(rival, &rows, out, st);
    }
    picked_release(&picked);
    slices_release(&others);
    return ok;
}

static bool find_in_slices(const struct slices *others, const struct picked *picked, bool *found,
                           struct status *st) {
    for (size_t i = 0; i < others->len; i++)
        if (!find_in_block((struct search){.block = block_of_slice(others->at[i])}, picked, found,
                           st))
            return false;
    return true;
}

static struct time_range picked_times(const struct picked *picked) {
    struct time_range times = TIME_RANGE_EMPTY;
    for (size_t i = 0; i < picked->rows.len; i++)
        time_range_add(&times,
                       (struct time_range){picked->rows.at[i].time, picked->rows.at[i].time});
    return times;
}

bool retries_find(const struct catalog *catalog, const struct block_meta *block,
                  const struct partition *partition, const struct picked *picked, bool *found,
                  struct status *st) {
    struct service_selection service;
    select_service(&service, &partition->slice.tenant, partition->slice.service);
    struct slices others = {0};
    bool ok =
        block_partitions(catalog, block, &service.selection, picked_times(picked), &others, st) &&
        find_in_slices(&others, picked, found, st);
    slices_release(&others);
    return ok;
}

bool retries_drop_among(const struct catalog *catalog, const struct block_metas *blocks,
                        const struct partition *partition, struct picked *picked,
                        struct status *st) {
    bool *found = mem_array(picked->rows.len, sizeof *found, st);
    bool ok = found != NULL;
    for (size_t i = 0; ok && i < blocks->len; i++)
        ok = retries_find(catalog, &blocks->at[i], partition, picked, found, st);
    if (ok)
        picked_drop(picked, found);
    mem_free(found);
    return ok;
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
        struct head_part *part =
            head_find_part(head, partition->slice.tenant, partition->slice.service);
        if (part)
            find_in_head(part, snapshot->visible[i], picked, times, found);
    }
    struct slices others = {0};
    bool ok = list_rivals(snapshot->generation, partition, times, &others, st) &&
              find_in_slices(&others, picked, found, st);
    slices_release(&others);
    if (ok)
        picked_drop(picked, found);
    mem_free(found);
    return ok;
}
