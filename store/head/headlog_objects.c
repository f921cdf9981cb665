#include "store/head/headlog_objects.h"

#include "store/encoding/keys.h"
#include "store/head/head_index.h"
#include "store/head/log_reader.h"

enum { PUT_TRIES = 2 };

/* Groups that are larger than this together are each worth a request, and get no recap. */
enum { LARGEST_RECAP = 8 << 20 };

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

static bool put_record(const struct headlog *log, struct str record, struct status *st) {
    struct key key = key_of_log_group(&log->head->id, log->head->visible + 1);
    struct buf found = {0};
    bool ok = put_group(log, key.text, record, &found, st);
    if (!ok) {
        st->code = STATUS_UNAVAILABLE;
        if (is_end(log->head, buf_view(&found)))
            status_set(st, STATUS_ABORTED, "another process closed the log at %s", key.text);
    }
    buf_release(&found);
    return ok;
}

static bool make_record(struct headlog *log, const struct head_runs *runs, struct buf *record,
                        struct status *st) {
    bool ends_recap = (log->head->visible + 1) % RECAP_GROUPS == 0;
    struct time_range times = TIME_RANGE_EMPTY;
    struct buf data = {0};
    buf_add(record, (char[LOG_HEADER_SIZE]){0}, LOG_HEADER_SIZE);
    bool ok = head_index_write(log->head, runs, ends_recap && log->size <= LARGEST_RECAP, record,
                               &data, &times, st);
    size_t index_size = record->len - LOG_HEADER_SIZE;
    buf_str(record, buf_view(&data));
    buf_release(&data);
    log->size = ends_recap ? 0 : log->size + record->len;
    return ok && headlog_finish_record(log, RECORD_INDEXED, record, index_size, times, st);
}

/* A failure closes the log, since the group may still arrive and take its number. */
static bool append_group(struct headlog *log, const struct head_runs *runs, struct status *st) {
    struct buf record = {0};
    bool ok = make_record(log, runs, &record, st) && put_record(log, buf_view(&record), st);
    buf_release(&record);
    log->closed = !ok;
    return ok;
}

static bool put_end(struct bucket *bucket, const struct head *head, uint32_t group,
                    struct status *st) {
    char end[LOG_HEADER_SIZE];
    record_write_header(head, RECORD_END, group, STR(""), TIME_RANGE_EMPTY, end);
    return bucket_put(bucket, key_of_log_group(&head->id, group).text, str_bytes(end, sizeof end),
                      NULL, NULL, st);
}

/* A write that failed may have happened, so its version is asked for before the next. */
static bool put_count(struct bucket *bucket, struct head *head, struct status *st) {
    enum { INTERVAL_IN_SECONDS = 2 }; /* each is a request that is paid for */
    struct head_count *count = &head->count;
    uint32_t groups = head->visible;
    if (groups == count->groups ||
        (count->as_of && clock_steady() - count->as_of < INTERVAL_IN_SECONDS * CLOCK_SECOND))
        return true;
    struct key key = key_of_log_count(&head->id);
    char record[LOG_HEADER_SIZE];
    record_write_header(head, RECORD_SYNCED, groups, STR(""), TIME_RANGE_EMPTY, record);
    struct bucket_version known = count->version;
    if (bucket_put(bucket, key.text, str_bytes(record, sizeof record),
                   known.text[0] ? &known : NULL, &count->version, st)) {
        count->groups = groups;
        count->as_of = clock_steady();
        return true;
    }
    if (st->code != STATUS_FAILED_PRECONDITION)
        return false;
    struct buf found = {0};
    count->version = (struct bucket_version){0};
    bool ok = bucket_get(bucket, key.text, &found, &count->version, st);
    buf_release(&found);
    return ok || st->code == STATUS_NOT_FOUND;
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

/* A log that was copied here from a directory is one file, and has no objects for its groups. It
 * would seem empty, and sealing it would lose its rows. */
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
static bool audit(struct fetcher fetcher, struct head *head, enum log_depth depth, bool close,
                  struct status *st) {
    if (head_must_start_afresh(head))
        return status_fail(st, STATUS_UNAVAILABLE, "a log must be read again from its start");
    uint32_t last = 0;
    if (!find_last(fetcher.bucket, head, &last, st))
        return false;
    log_reader_note_object(head, last);
    head->count.as_of = 0;
    if (!log_reader_run(fetcher, &head, 1, depth, st))
        return false;
    if (!head->visible && !look_for_file(fetcher.bucket, head, st))
        return false;
    if (last > head->visible + 1 && !head_is_damaged(head))
        head_note_damage(head, key_of_log_group(&head->id, head->visible + 1).text,
                         "it ends the log, but later groups follow", TIME_RANGE_ALL);
    while (close && !head->ended && !head_is_damaged(head)) {
        head->ended = put_end(fetcher.bucket, head, head->visible + 1, st);
        if (head->ended)
            break;
        if (st->code != STATUS_FAILED_PRECONDITION) /* which says that the writer came first */
            return false;
        if (!log_reader_run(fetcher, &head, 1, depth, st))
            return false;
    }
    return true;
}

/* The END goes after the last object, since one in a gap would not stop the writer. */
static bool close_damaged(struct bucket *bucket, const struct head *head, struct status *st) {
    uint32_t group = (head->count.groups > head->visible ? head->count.groups : head->visible) + 1;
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
    .count = put_count,
    .follow = log_reader_run,
    .audit = audit,
    .close_damaged = close_damaged,
};
