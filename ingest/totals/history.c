/* A history is a varint count of readings. Each is its time, mark and program as u64, and a varint
 * count of totals. Each of those is its stack as a u64, and two varints. */
#include "ingest/totals/history.h"

static bool continues(const struct reading *later, const struct reading *earlier) {
    return (!later->mark || !earlier->mark || later->mark == earlier->mark) &&
           totals_cover(&later->totals, &earlier->totals);
}

const struct reading *history_find_earlier(const struct history *history,
                                           const struct reading *now) {
    const struct reading *empty = NULL; /* which anything continues */
    for (const struct reading *one = history->at; one < history->at + history->len; one++) {
        if (!continues(now, one))
            continue;
        if (one->totals.len)
            return one;
        empty = empty ? empty : one;
    }
    return empty;
}

bool history_has_later(const struct history *history, const struct reading *now) {
    for (size_t i = 0; i < history->len; i++)
        if (history->at[i].time >= now->time && continues(&history->at[i], now))
            return true;
    return false;
}

void history_add(struct history *history, struct reading *now, const struct reading *earlier) {
    if (earlier)
        totals_keep_highest(&now->totals, &earlier->totals);
    else if (history->len < HISTORY_MOST)
        history->at[history->len++] = (struct reading){0};
    size_t replaced = earlier ? (size_t)(earlier - history->at) : history->len - 1;
    vec_release(&history->at[replaced].totals);
    memmove(history->at + 1, history->at, replaced * sizeof *history->at);
    history->at[0] = *now;
    now->totals = (struct totals){0};
}

void history_expire(struct history *history, int64_t time) {
    while (history->len > 1 && history->at[history->len - 1].time < time) {
        history->len--;
        vec_release(&history->at[history->len].totals);
    }
}

void history_write(const struct history *history, struct buf *out) {
    buf_varint(out, history->len);
    for (const struct reading *one = history->at; one < history->at + history->len; one++) {
        buf_u64le(out, (uint64_t)one->time);
        buf_u64le(out, one->mark);
        buf_u64le(out, one->totals.program);
        buf_varint(out, one->totals.len);
        for (size_t i = 0; i < one->totals.len; i++) {
            const struct total *total = &one->totals.at[i];
            buf_u64le(out, total->stack);
            buf_varints(out, (uint64_t)total->values[0], (uint64_t)total->values[1]);
        }
    }
}

static bool damaged(struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "its totals are damaged");
}

static bool read_reading(struct cursor *c, struct reading *out, struct status *st) {
    struct totals *totals = &out->totals;
    uint64_t time;
    uint32_t count;
    if (!cursor_u64le(c, &time) || time > INT64_MAX || !cursor_u64le(c, &out->mark) ||
        !cursor_u64le(c, &totals->program) || !cursor_count(c, &count))
        return damaged(st);
    out->time = (int64_t)time;
    if (!vec_resize(totals, count, st))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct total *total = &totals->at[i];
        if (!cursor_u64le(c, &total->stack) || (i && total->stack <= total[-1].stack) ||
            !cursor_size(c, &total->values[0]) || !cursor_size(c, &total->values[1]))
            return damaged(st);
    }
    return true;
}

bool history_read(struct cursor *c, struct history *out, struct status *st) {
    uint32_t count;
    if (!cursor_below(c, HISTORY_MOST + 1, &count))
        return damaged(st);
    while (out->len < count)
        if (!read_reading(c, &out->at[out->len++], st))
            return false;
    return true;
}

void history_release(struct history *history) {
    for (size_t i = 0; i < history->len; i++)
        vec_release(&history->at[i].totals);
    *history = (struct history){0};
}
