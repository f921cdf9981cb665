/* Finding the rows of a selection in a slice. */
#include "store/read/snapshot_internal.h"

/* The first of a scope's rows that is not before `time`, as a place in scope_rows. */
static uint32_t scope_find(const struct block_rows *rows, uint32_t scope, int64_t time) {
    uint32_t low = rows->row_starts.at[scope], high = rows->row_starts.at[scope + 1];
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (rows->rows.at[rows->scope_rows.at[middle]].time < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void scope_range(const struct block_rows *rows, uint32_t scope, struct time_range times,
                 uint32_t *first, uint32_t *end) {
    *first = scope_find(rows, scope, times.min);
    *end = times.max == INT64_MAX ? rows->row_starts.at[scope + 1]
                                  : scope_find(rows, scope, times.max + 1);
    if (*end < *first)
        *end = *first;
}

static bool takes_profile(const struct selection *selection, const struct hash128 *id) {
    for (size_t i = 0; i < selection->profile_id_count; i++)
        if (hash128_equal(&selection->profile_ids[i], id))
            return true;
    return !selection->profile_id_count;
}

enum wanted { WANT_SERIES, WANT_ROWS, WANT_IDS };

/* The rows from `first` on are that series'. */
static bool add_series(struct picked *out, const struct series_index *index, uint32_t id,
                       size_t first, struct status *st) {
    struct picked_series series = {.first = first, .count = out->rows.len - first};
    return series_labels(index, id, &out->arena, &series.labels, st) &&
           vec_push(&out->series, series, st);
}

static bool pick_head_series(const struct slice *slice, const struct selection *selection,
                             enum wanted wanted, uint32_t id, struct picked *out,
                             struct status *st) {
    const struct head_part *part = slice->part;
    uint32_t visible = slice->snapshot->visible[slice->head_index];
    size_t first = out->rows.len;
    for (uint32_t link = id < part->last_rows.len ? part->last_rows.at[id] : 0; link;
         link = part->rows.at[link - 1].previous) {
        const struct head_row *row = &part->rows.at[link - 1];
        if (row->group > visible || !time_range_has(slice->times, row->row.time))
            continue;
        if (wanted == WANT_SERIES)
            return add_series(out, &part->series, id, first, st);
        if (takes_profile(selection, &row->id) &&
            !(vec_push(&out->rows, row->row, st) && vec_push(&out->ids, row->id, st)))
            return false;
    }
    return out->rows.len == first || add_series(out, &part->series, id, first, st);
}

static bool pick_head(const struct slice *slice, const struct selection *selection,
                      enum wanted wanted, struct picked *out, struct status *st) {
    struct ids matched = {0};
    pthread_rwlock_rdlock(&slice->part->lock);
    bool ok = !time_range_meets(slice->part->times, slice->times) ||
              series_select(&slice->part->series, selection->selector, &matched, st);
    for (size_t i = 0; ok && i < matched.len; i++)
        ok = pick_head_series(slice, selection, wanted, matched.at[i], out, st);
    pthread_rwlock_unlock(&slice->part->lock);
    vec_release(&matched);
    return ok && drop_retries(slice, out, st);
}

/* A block's tables, each read when it is first needed. */
struct tables {
    const struct block_series *series;
    const struct block_rows *rows;
    const struct hash128 *ids;
    struct cache_pin *rows_pin, *ids_pin;
};

static bool pick_block_series(const struct slice *slice, const struct selection *selection,
                              enum wanted wanted, struct tables *t, uint32_t id, struct picked *out,
                              struct status *st) {
    bool with_ids = wanted == WANT_IDS;
    uint32_t at, end;
    size_t first = out->rows.len;
    if (!t->rows && !(t->rows = block_rows(&slice->block, &t->rows_pin, st)))
        return false;
    scope_range(t->rows, id, slice->times, &at, &end);
    if (at == end)
        return true;
    if (wanted == WANT_SERIES)
        return add_series(out, &t->series->index, id, first, st);
    if (with_ids && !t->ids && !(t->ids = block_ids(&slice->block, &t->ids_pin, st)))
        return false;
    if (!vec_reserve(&out->rows, end - at, st) ||
        (with_ids && !vec_reserve(&out->ids, end - at, st)))
        return false;
    for (; at < end; at++) {
        uint32_t row = t->rows->scope_rows.at[at];
        if (with_ids && !takes_profile(selection, &t->ids[row]))
            continue;
        if (with_ids)
            out->ids.at[out->ids.len++] = t->ids[row];
        out->rows.at[out->rows.len++] = t->rows->rows.at[row];
    }
    return out->rows.len == first || add_series(out, &t->series->index, id, first, st);
}

static bool pick_block(const struct slice *slice, const struct selection *selection,
                       enum wanted wanted, struct picked *out, struct status *st) {
    struct tables t = {.series = block_series(&slice->block, &out->pin, st)};
    struct ids matched = {0};
    bool ok = t.series && series_select(&t.series->index, selection->selector, &matched, st);
    for (size_t i = 0; ok && i < matched.len; i++) {
        struct time_range times = t.series->summaries.at[matched.at[i]].times;
        if (wanted == WANT_SERIES &&
            (time_range_has(slice->times, times.min) || time_range_has(slice->times, times.max)))
            ok = add_series(out, &t.series->index, matched.at[i], out->rows.len, st);
        else if (time_range_meets(times, slice->times))
            ok = pick_block_series(slice, selection, wanted, &t, matched.at[i], out, st);
    }
    vec_release(&matched);
    cache_unpin(t.rows_pin);
    cache_unpin(t.ids_pin);
    return ok;
}

bool slice_pick(const struct slice *slice, const struct selection *selection, bool with_ids,
                struct picked *out, struct status *st) {
    enum wanted wanted = with_ids || selection->profile_id_count ? WANT_IDS : WANT_ROWS;
    return (slice->part ? pick_head : pick_block)(slice, selection, wanted, out, st);
}

bool slice_pick_series(const struct slice *slice, const struct selection *selection,
                       struct picked *out, struct status *st) {
    return (slice->part ? pick_head : pick_block)(slice, selection, WANT_SERIES, out, st);
}

bool slice_extent(const struct slice *slice, const struct selection *selection,
                  struct time_range *out, struct status *st) {
    *out = slice->block.part.times;
    if (!slice->part && !selection->selector->len && time_range_has(slice->times, out->min) &&
        time_range_has(slice->times, out->max))
        return true;
    struct picked picked = {0};
    bool ok = slice_pick(slice, selection, false, &picked, st);
    *out = picked_times(&picked);
    picked_release(&picked);
    return ok;
}

struct time_range picked_times(const struct picked *picked) {
    struct time_range times = TIME_RANGE_EMPTY;
    for (size_t i = 0; i < picked->rows.len; i++)
        time_range_add(&times,
                       (struct time_range){picked->rows.at[i].time, picked->rows.at[i].time});
    return times;
}

void picked_drop(struct picked *picked, const bool *dropped) {
    size_t rows = 0, kept = 0;
    for (size_t s = 0; s < picked->series.len; s++) {
        struct picked_series series = picked->series.at[s];
        size_t first = rows;
        for (size_t i = series.first; i < series.first + series.count; i++) {
            if (dropped[i])
                continue;
            if (picked->ids.len)
                picked->ids.at[rows] = picked->ids.at[i];
            picked->rows.at[rows++] = picked->rows.at[i];
        }
        if (rows > first)
            picked->series.at[kept++] = (struct picked_series){series.labels, first, rows - first};
    }
    picked->series.len = kept;
    picked->rows.len = rows;
    picked->ids.len = picked->ids.len ? rows : 0;
}

void picked_release(struct picked *picked) {
    vec_release(&picked->series);
    vec_release(&picked->rows);
    vec_release(&picked->ids);
    arena_release(&picked->arena);
    cache_unpin(picked->pin);
    picked->pin = NULL;
}
