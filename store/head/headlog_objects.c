#include "store/head/headlog_objects.h"

#include "store/encoding/keys.h"

enum { PUT_TRIES = 2 };

static bool is_end(const struct head *head, struct str bytes) {
    struct record record;
    return record_read_header(head, bytes, &record) && record.kind == RECORD_END;
}

/* A write that failed may have happened, so the object is read to learn the outcome. */
static bool put_group(const struct headlog *log, const char *key, struct str record,
                      struct buf *found, struct status *st) {
    for (int tries = 0; tries < PUT_TRIES; tries++) {
        if (bucket_put(log->bucket, key, record, NULL, NULL, st))
            return true;
        struct status reading;
        if (bucket_get(log->bucket, key, found, NULL, &reading))
            return str_equal(buf_view(found), record);
        if (reading.code != STATUS_NOT_FOUND)
            break;
    }
    return false;
}

/* A failure closes the log, since the group may still arrive and take its number. */
static bool append_group(struct headlog *log, struct str record, struct time_range times,
                         struct status *st) {
    (void)times;
    struct key key = key_of_log_group(&log->head->id, log->head->visible + 1);
    struct buf found = {0};
    bool ok = put_group(log, key.text, record, &found, st);
    if (!ok) {
        log->closed = true;
        st->code = STATUS_UNAVAILABLE;
        if (is_end(log->head, buf_view(&found)))
            status_set(st, STATUS_ABORTED, "another process closed the log at %s", key.text);
    }
    buf_release(&found);
    return ok;
}

/* Sets *more unless the object ends the log, or is damaged. */
static bool apply_object(struct head *head, struct str bytes, const char *name, bool *more,
                         struct status *st) {
    struct record record;
    struct str payload;
    bool known = record_read_header(head, bytes, &record);
    if (known && !record_is_known(&record, st))
        return status_wrap(st, "%s", name);
    bool whole = known && record.kind != RECORD_SYNCED && record.group == head->visible + 1 &&
                 record_read_payload(&record, bytes, &payload);
    head_note_damage(head, name, whole ? NULL : "its checksum does not match", TIME_RANGE_ALL);
    *more = whole && record.kind == RECORD_GROUP;
    return !*more || record_apply(head, payload, name, more, st);
}

static bool put_end(struct bucket *bucket, const struct head *head, uint32_t group,
                    struct status *st) {
    char end[LOG_HEADER_SIZE];
    record_write_header(head, RECORD_END, group, STR(""), TIME_RANGE_EMPTY, end);
    return bucket_put(bucket, key_of_log_group(&head->id, group).text, str_bytes(end, sizeof end),
                      NULL, NULL, st);
}

/* Reads the next object. With `close`, puts an END there if there is none. */
static bool read_next(struct bucket *bucket, struct head *head, bool close, struct buf *bytes,
                      bool *more, struct status *st) {
    struct key key = key_of_log_group(&head->id, head->visible + 1);
    *more = false;
    bytes->len = 0;
    if (bucket_get(bucket, key.text, bytes, NULL, st))
        return apply_object(head, buf_view(bytes), key.text, more, st);
    if (st->code != STATUS_NOT_FOUND)
        return false;
    if (!close || put_end(bucket, head, head->visible + 1, st))
        return true;
    *more = st->code == STATUS_FAILED_PRECONDITION; /* the writer came first */
    return *more;
}

static bool read_to_end(struct bucket *bucket, struct head *head, bool close, struct status *st) {
    struct buf bytes = {0};
    bool ok = true;
    for (bool more = true; ok && more;)
        ok = read_next(bucket, head, close, &bytes, &more, st);
    buf_release(&bytes);
    return ok;
}

static bool follow(struct bucket *bucket, struct head *head, struct status *st) {
    return read_to_end(bucket, head, false, st);
}

static bool keep_last(void *last, const struct bucket_entry *entry, struct status *st) {
    (void)st;
    uint32_t group = key_log_group(entry->key);
    if (group > *(uint32_t *)last)
        *(uint32_t *)last = group;
    return true;
}

/* Raises *last to the highest number among the log's objects. */
static bool find_last(struct bucket *bucket, const struct head *head, uint32_t *last,
                      struct status *st) {
    return bucket_list(bucket, key_of_log_folder(&head->id).text, keep_last, last, st);
}

/* In a store that was moved with its logs, they seem empty, and would be sealed so. */
static bool look_for_file(struct bucket *bucket, struct head *head, struct status *st) {
    struct key key = key_of_log_file(&head->id);
    char first;
    if (!bucket_read(bucket, key.text, &(struct bucket_range){0, 1, &first}, 1, st))
        return st->code == STATUS_NOT_FOUND || st->code == STATUS_DATA_LOSS; /* or it is empty */
    head_note_damage(head, key.text,
                     "it was copied from a directory; compact that, and copy it again",
                     TIME_RANGE_ALL);
    return true;
}

/* The listing comes first, so that a live writer's later groups are not taken for a gap. */
static bool audit(struct bucket *bucket, struct head *head, bool close, struct status *st) {
    uint32_t last = 0;
    if (!find_last(bucket, head, &last, st))
        return false;
    if (!headlog_follow(&headlog_object_ops, bucket, head, st))
        return false;
    if (!head->visible && !look_for_file(bucket, head, st))
        return false;
    if (last > head->visible + 1 && !head_is_damaged(head))
        head_note_damage(head, key_of_log_group(&head->id, head->visible + 1).text, "it is missing",
                         TIME_RANGE_ALL);
    if (!close || head_is_damaged(head))
        return true;
    return read_to_end(bucket, head, true, st);
}

/* The END goes after the last object, since one in a gap would not stop the writer. */
static bool close_damaged(struct bucket *bucket, const struct head *head, struct status *st) {
    uint32_t group = head->visible + 1;
    if (!find_last(bucket, head, &group, st))
        return false;
    for (;; group++) {
        if (put_end(bucket, head, group, st))
            return true;
        if (st->code != STATUS_FAILED_PRECONDITION)
            return false;
        struct buf found = {0};
        bool read = bucket_get(bucket, key_of_log_group(&head->id, group).text, &found, NULL, st);
        bool closed = is_end(head, buf_view(&found));
        buf_release(&found);
        if (closed || !read)
            return closed;
    }
}

const struct headlog_ops headlog_object_ops = {
    .is_shared = true,
    .group_interval = CLOCK_SECOND / 4, /* each group is a request that is paid for */
    .append = append_group,
    .follow = follow,
    .audit = audit,
    .close_damaged = close_damaged,
    .outlives_log = headlog_is_end,
};
