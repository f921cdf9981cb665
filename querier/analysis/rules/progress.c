#include "querier/analysis/rules/progress.h"

#include "pkg/base/cursor.h"

#define LATEST_TIME (INT64_C(1) << 43) /* milliseconds that can still be told in nanoseconds */

static const struct document_kind kind = {"rule-progress", SIZE_MAX, SIZE_MAX};

static bool read_time(struct cursor *in, int64_t *out) {
    return cursor_size(in, out) && *out < LATEST_TIME;
}

/* Under another interval, it goes on with the first minute of which nothing was sent. */
bool rule_progress_decode(const struct document_entry *entry, int64_t interval,
                          struct rule_progress *out, struct status *st) {
    struct cursor in = cursor_over(entry->value);
    int64_t stored_interval = 0, closed = 0, evaluated = 0;
    *out = (struct rule_progress){0};
    bool ok = entry->key.len < sizeof out->id && read_time(&in, &out->since) &&
              read_time(&in, &stored_interval) && read_time(&in, &closed) &&
              read_time(&in, &evaluated) && closed <= evaluated &&
              cursor_below(&in, RULE_PROGRESS_MAX_COUNTS + 1, &out->count_len);
    for (uint32_t i = 0; ok && i < out->count_len; i++)
        ok = cursor_varint(&in, &out->counts[i]);
    if (!ok)
        return status_fail(st, STATUS_DATA_LOSS, "the progress of the rule %.*s is damaged",
                           STR_ARG(entry->key));
    memcpy(out->id, entry->key.ptr, entry->key.len);
    out->closed = (closed + interval - 1) / interval;
    out->evaluated = (evaluated + interval - 1) / interval;
    if (stored_interval != interval)
        out->count_len = 0;
    return true;
}

bool rule_progress_load(struct rulebook_place place, int64_t interval,
                        struct rule_progress_list *out, struct status *st) {
    struct document document;
    if (!document_get(place.bucket, &kind, place.tenant, place.arena, &document, st) ||
        !vec_resize(out, document.len, st))
        return false;
    for (size_t i = 0; i < document.len; i++)
        if (!rule_progress_decode(&document.at[i], interval, &out->at[i], st))
            return false;
    return true;
}

struct saving {
    const struct rule_progress_list *all;
    int64_t interval;
};

static bool set_entry(const struct rule_progress *p, int64_t interval, struct document *document,
                      struct status *st) {
    struct buf bytes = {0};
    buf_varints(&bytes, (uint64_t)p->since, (uint64_t)interval, (uint64_t)(p->closed * interval),
                (uint64_t)(p->evaluated * interval), p->count_len);
    buf_varint_list(&bytes, p->counts, p->count_len);
    bool ok = document_set_copy(document, str_from(p->id), &bytes, st);
    buf_release(&bytes);
    return ok;
}

static bool replace_entries(void *arg, struct document *document, struct status *st) {
    const struct saving *saving = arg;
    while (document->len)
        (void)document_remove(document, document->at[document->len - 1].key);
    for (size_t i = 0; i < saving->all->len; i++)
        if (!set_entry(&saving->all->at[i], saving->interval, document, st))
            return false;
    return true;
}

bool rule_progress_save(struct rulebook_place place, int64_t interval,
                        const struct rule_progress_list *all, struct status *st) {
    return document_change(place.bucket, &kind, place.tenant, place.arena, replace_entries,
                           &(struct saving){all, interval}, st);
}

void rule_progress_close(struct rule_progress *progress, int64_t minute, uint64_t profiles) {
    int64_t added = minute - progress->closed;
    uint32_t shift = added < RULE_PROGRESS_MAX_COUNTS ? (uint32_t)added : RULE_PROGRESS_MAX_COUNTS;
    uint32_t room = RULE_PROGRESS_MAX_COUNTS - shift,
             kept = progress->count_len < room ? progress->count_len : room;
    memmove(progress->counts + shift, progress->counts, kept * sizeof *progress->counts);
    memset(progress->counts, 0, shift * sizeof *progress->counts);
    progress->counts[0] = profiles;
    progress->count_len = shift + kept;
    progress->closed = minute;
    progress->evaluated = progress->evaluated > minute ? progress->evaluated : minute;
}

void rule_progress_skip(struct rule_progress *progress, int64_t minute) {
    progress->count_len = 0;
    progress->closed = minute;
    progress->evaluated = progress->evaluated > minute ? progress->evaluated : minute;
}
