#include "store/head/headlog_file.h"

#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"
#include "store/encoding/keys.h"

METRIC(torn_tails, METRIC_COUNTER, "fornax_store_log_torn_tails_total",
       "Unacknowledged writes that a crash cut short, and that were dropped.", NULL);

static bool create_file(const struct headlog *log, struct status *st) {
    return bucket_append(log->bucket, key_of_log_file(&log->head->id).text, 0, STR(""), true, st);
}

/* The group is durable without its mark, so the mark is not synced, and a failure is ignored. */
static void append_mark(struct bucket *bucket, struct key key, uint64_t *size, struct str mark) {
    struct status ignored;
    if (bucket_append(bucket, key.text, *size, mark, false, &ignored))
        *size += mark.len;
}

/* A failure leaves the log open, since the next group is written over what it left. But if the file
 * was cut short, only the head still has its groups, and must be sealed. */
static bool append_record(struct headlog *log, struct str record, struct time_range times,
                          struct status *st) {
    struct key key = key_of_log_file(&log->head->id);
    if (!bucket_append(log->bucket, key.text, log->size, record, true, st)) {
        log->closed = st->code == STATUS_DATA_LOSS;
        if (log->closed)
            st->code = STATUS_ABORTED;
        return false;
    }
    log->size += record.len;
    char synced[LOG_HEADER_SIZE];
    record_write_header(log->head, RECORD_SYNCED, log->head->visible + 1, STR(""), times, synced);
    append_mark(log->bucket, key, &log->size, str_bytes(synced, sizeof synced));
    append_mark(log->bucket, key_of_log_count(&log->head->id), &log->count_size,
                str_bytes(synced, sizeof synced));
    return true;
}

static bool append_group(struct headlog *log, const struct head_runs *runs, struct status *st) {
    struct time_range times = TIME_RANGE_EMPTY;
    struct buf record = {0};
    buf_add(&record, (char[LOG_HEADER_SIZE]){0}, LOG_HEADER_SIZE);
    head_encode(runs, &record, &times);
    bool ok = headlog_finish_record(log, RECORD_GROUP, &record, record.len - LOG_HEADER_SIZE, times,
                                    st) &&
              append_record(log, buf_view(&record), times, st);
    buf_release(&record);
    return ok;
}

/* Whether this record shows that the head's next group was once whole on disk. */
static bool proves_loss(const struct head *head, const struct record *record) {
    return record->group > head->visible + (record->kind == RECORD_SYNCED ? 0U : 1U);
}

bool headlog_replay_file(struct str bytes, const char *name, struct head *head, size_t *torn,
                         struct status *st) {
    struct time_range lost = TIME_RANGE_EMPTY;
    uint32_t last_seen = 0;
    size_t good_end = 0, skip;
    bool damaged = false, applied = true;
    for (struct str rest = bytes;
         applied && (skip = str_find(rest, STR(RECORD_MAGIC))) != STR_NONE;) {
        rest = str_slice(rest, skip, rest.len);
        struct record record;
        struct str payload = {0};
        if (!record_read_header(head, rest, &record)) {
            rest = str_slice(rest, 1, rest.len);
            continue;
        }
        if (!record_is_known(&record, st))
            return status_wrap(st, "%s", name);
        bool whole = record_read_payload(&record, rest, &payload);
        if (whole && record.kind == RECORD_GROUP && record.group == head->visible + 1)
            applied = head_replay(head, payload, st);
        if (!applied && !record_spoil(head, name, st))
            return false;
        rest = str_slice(rest, LOG_HEADER_SIZE + (whole ? payload.len : 0), rest.len);
        if (record.group <= head->visible) {
            good_end = bytes.len - rest.len;
        } else {
            damaged |= proves_loss(head, &record);
            time_range_add(&lost, record.group > last_seen + 1 ? TIME_RANGE_ALL : record.times);
        }
        last_seen = record.group;
    }
    if (damaged && applied)
        head_note_damage(head, name, "its checksum does not match", lost);
    *torn = damaged || !applied ? 0 : bytes.len - good_end;
    return true;
}

/* Each record of the count tells the times of its group. */
static bool check_count(struct bucket *bucket, struct head *head, struct status *st) {
    struct buf bytes = {0};
    bool found = bucket_get(bucket, key_of_log_count(&head->id).text, &bytes, NULL, st);
    struct time_range lost = head_is_damaged(head) ? head->damage.times : TIME_RANGE_EMPTY;
    uint32_t last = head->visible;
    for (size_t at = 0; at < bytes.len; at += LOG_HEADER_SIZE) {
        struct record record;
        if (!record_read_header(head, str_slice(buf_view(&bytes), at, bytes.len), &record) ||
            record.group <= last)
            continue;
        time_range_add(&lost, record.group > last + 1 ? TIME_RANGE_ALL : record.times);
        last = record.group;
    }
    buf_release(&bytes);
    if (last > head->visible)
        head_note_damage(head, key_of_log_file(&head->id).text,
                         head_is_damaged(head) ? "it cannot be read from there on"
                                               : "the file was cut short",
                         lost);
    return found || st->code == STATUS_NOT_FOUND;
}

static bool follow_file(struct bucket *bucket, struct head *head, struct status *st) {
    struct key key = key_of_log_file(&head->id);
    struct buf bytes = {0};
    size_t torn = 0;
    bool ok = bucket_get(bucket, key.text, &bytes, NULL, st) &&
              headlog_replay_file(buf_view(&bytes), key.text, head, &torn, st);
    buf_release(&bytes);
    if (!ok && st->code == STATUS_NOT_FOUND) {
        head_note_damage(head, key.text, "the file is missing", TIME_RANGE_ALL);
        return true;
    }
    ok = ok && check_count(bucket, head, st);
    if (ok && torn && !head_is_damaged(head)) {
        metric_add(&torn_tails, 1, NULL);
        log_warn("dropped the torn tail of a log", LOG_TEXT("file", key.text),
                 LOG_NUMBER("bytes", torn));
    }
    return ok;
}

static bool follow_files(struct fetcher fetcher, struct head *const *heads, size_t count,
                         enum log_depth depth, struct status *st) {
    (void)depth;
    for (size_t i = 0; i < count; i++)
        if (!heads[i]->own && !heads[i]->spoiled && !follow_file(fetcher.bucket, heads[i], st))
            return false;
    return true;
}

const struct headlog_ops headlog_file_ops = {
    .create = create_file,
    .append = append_group,
    .follow = follow_files,
};
