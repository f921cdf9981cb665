/* A record, little-endian:
 *
 *    0  "FORNAXLG"
 *    8  u32 format version
 *   12  u32 kind
 *   16  u32 group number
 *   20  u32 size of the payload
 *   24  i64 earliest and i64 latest time in the group
 *   40  u64 checksum of the payload
 *   48  u64 checksum of the log's id followed by the 48 bytes above
 *   56  the payload (head_delta.c)
 *
 * In a file, a SYNCED record follows each group once that is on disk. It is how a group that was
 * acknowledged and then damaged is told from one that a crash tore, which is dropped. */
#include "store/head/log.h"

#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"
#include "store/encoding/format.h"
#include "store/encoding/keys.h"

METRIC(torn_tails, METRIC_COUNTER, "fornax_store_log_torn_tails_total",
       "Unacknowledged writes that a crash cut short, and that were dropped.", NULL);

#define MAGIC "FORNAXLG"

enum record_kind { RECORD_GROUP = 1, RECORD_SYNCED = 2, RECORD_END = 3 };
enum { CHECKED_SIZE = LOG_HEADER_SIZE - 8, PUT_TRIES = 2 };

struct record {
    uint32_t version, kind, group, size;
    struct time_range times;
    uint64_t checksum;
};

static uint64_t header_checksum(const struct hash128 *id, const void *header) {
    char checked[sizeof *id + CHECKED_SIZE];
    memcpy(checked, id, sizeof *id);
    memcpy(checked + sizeof *id, header, CHECKED_SIZE);
    return hash_checksum(str_bytes(checked, sizeof checked));
}

static void write_header(const struct head *head, enum record_kind kind, uint32_t group,
                         struct str payload, struct time_range times, void *out) {
    uint8_t *p = out;
    store_u64le(p, load_u64le((const uint8_t *)MAGIC));
    store_u64le(p + 8, numtab_pair(kind, STORE_FORMAT_VERSION));
    store_u64le(p + 16, numtab_pair((uint32_t)payload.len, group));
    store_u64le(p + 24, (uint64_t)times.min);
    store_u64le(p + 32, (uint64_t)times.max);
    store_u64le(p + 40, hash_checksum(payload));
    store_u64le(p + 48, header_checksum(&head->id, p));
}

static bool read_header(const struct head *head, struct str bytes, struct record *out) {
    const uint8_t *p = (const uint8_t *)bytes.ptr;
    if (bytes.len < LOG_HEADER_SIZE || load_u64le(p + 48) != header_checksum(&head->id, p))
        return false;
    *out = (struct record){load_u32le(p + 8),
                           load_u32le(p + 12),
                           load_u32le(p + 16),
                           load_u32le(p + 20),
                           {(int64_t)load_u64le(p + 24), (int64_t)load_u64le(p + 32)},
                           load_u64le(p + 40)};
    return true;
}

/* Passing over a record could lose what it holds. */
static bool record_is_known(const struct record *record, struct status *st) {
    return version_is_known(record->version, st) &&
           ((record->kind >= RECORD_GROUP && record->kind <= RECORD_END) ||
            status_fail(st, STATUS_FAILED_PRECONDITION,
                        "it has a record of kind %u, which this fornax does not know; use a newer "
                        "release",
                        record->kind));
}

static bool read_payload(const struct record *record, struct str bytes, struct str *payload) {
    *payload = str_slice(bytes, LOG_HEADER_SIZE, LOG_HEADER_SIZE + (size_t)record->size);
    return payload->len == record->size && hash_checksum(*payload) == record->checksum;
}

static bool is_end(const struct head *head, struct str bytes) {
    struct record record;
    return read_header(head, bytes, &record) && record.kind == RECORD_END;
}

bool headlog_create(struct bucket *bucket, const struct head *head, struct status *st) {
    return bucket_is_shared(bucket) ||
           bucket_append(bucket, key_of_log_file(&head->id).text, 0, STR(""), true, st);
}

static bool append_group(struct bucket *bucket, struct head *head, struct str record,
                         struct time_range times, struct status *st) {
    struct key key = key_of_log_file(&head->id);
    if (!bucket_append(bucket, key.text, head->log_size, record, true, st))
        return false;
    head->log_size += record.len;
    char synced[LOG_HEADER_SIZE];
    struct status ignored; /* the group is safe without it */
    write_header(head, RECORD_SYNCED, head->visible + 1, STR(""), times, synced);
    if (bucket_append(bucket, key.text, head->log_size, str_bytes(synced, sizeof synced), false,
                      &ignored))
        head->log_size += sizeof synced;
    return true;
}

/* A write that failed may have happened, so the object is read to learn the outcome. */
static bool put_group(struct bucket *bucket, const struct head *head, struct str record,
                      struct status *st) {
    struct key key = key_of_log_group(&head->id, head->visible + 1);
    struct buf found = {0};
    struct status reading = {.code = STATUS_NOT_FOUND};
    bool ok = false;
    for (int tries = 0; !ok && reading.code == STATUS_NOT_FOUND && tries < PUT_TRIES; tries++) {
        ok = bucket_put(bucket, key.text, record, NULL, NULL, st);
        if (!ok && bucket_get(bucket, key.text, &found, NULL, &reading)) {
            reading.code = STATUS_OK;
            ok = str_equal(buf_view(&found), record);
        }
    }
    if (!ok && is_end(head, buf_view(&found)))
        status_set(st, STATUS_ABORTED, "another process closed the log at %s", key.text);
    else if (!ok)
        st->code = STATUS_UNAVAILABLE;
    buf_release(&found);
    return ok;
}

bool headlog_write(struct bucket *bucket, struct head *head, struct buf *record,
                   struct time_range times, struct status *st) {
    if (!buf_ok(record, st))
        return false;
    if (record->len > UINT32_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a group of writes is over 4 GiB");
    struct str bytes = buf_view(record);
    write_header(head, RECORD_GROUP, head->visible + 1,
                 str_slice(bytes, LOG_HEADER_SIZE, bytes.len), times, record->ptr);
    return bucket_is_shared(bucket) ? put_group(bucket, head, bytes, st)
                                    : append_group(bucket, head, bytes, times, st);
}

/* With NULL, says that there is none. */
static void note_damage(struct head *head, const char *name, const char *cause,
                        struct time_range times) {
    pthread_mutex_lock(&head->lock);
    head->damage = (struct head_damage){.times = times};
    if (cause)
        status_set(&head->damage.cause, STATUS_DATA_LOSS, "%s is damaged at group %u: %s", name,
                   head->visible + 1, cause);
    pthread_mutex_unlock(&head->lock);
}

/* True with *applied false if the payload, for all its checksum, makes no sense. */
static bool apply_group(struct head *head, struct str payload, const char *name, bool *applied,
                        struct status *st) {
    *applied = head_replay(head, payload, st);
    if (*applied)
        return true;
    head->spoiled = true;
    if (st->code != STATUS_DATA_LOSS)
        return status_wrap(st, "reading %s", name);
    note_damage(head, name, st->message, TIME_RANGE_ALL);
    return true;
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
    for (struct str rest = bytes; applied && (skip = str_find(rest, STR(MAGIC))) != STR_NONE;) {
        rest = str_slice(rest, skip, rest.len);
        struct record record;
        struct str payload = {0};
        if (!read_header(head, rest, &record)) {
            rest = str_slice(rest, 1, rest.len);
            continue;
        }
        if (!record_is_known(&record, st))
            return status_wrap(st, "%s", name);
        bool whole = read_payload(&record, rest, &payload);
        if (whole && record.kind == RECORD_GROUP && record.group == head->visible + 1 &&
            !apply_group(head, payload, name, &applied, st))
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
        note_damage(head, name, "its checksum does not match", lost);
    *torn = damaged || !applied ? 0 : bytes.len - good_end;
    return true;
}

static bool follow_file(struct bucket *bucket, struct head *head, struct status *st) {
    struct key key = key_of_log_file(&head->id);
    struct buf bytes = {0};
    size_t torn = 0;
    bool ok = bucket_get(bucket, key.text, &bytes, NULL, st) &&
              headlog_replay_file(buf_view(&bytes), key.text, head, &torn, st);
    buf_release(&bytes);
    if (torn) {
        metric_add(&torn_tails, 1, NULL);
        log_warn("dropped the torn tail of a log", LOG_TEXT("file", key.text),
                 LOG_NUMBER("bytes", torn));
    }
    if (ok || st->code != STATUS_NOT_FOUND)
        return ok;
    note_damage(head, key.text, "the file is missing", TIME_RANGE_ALL);
    return true;
}

/* Sets *more unless the object ends the log, or is damaged. */
static bool apply_object(struct head *head, struct str bytes, const char *name, bool *more,
                         struct status *st) {
    struct record record;
    struct str payload;
    bool known = read_header(head, bytes, &record);
    if (known && !record_is_known(&record, st))
        return status_wrap(st, "%s", name);
    bool whole = known && record.kind != RECORD_SYNCED && record.group == head->visible + 1 &&
                 read_payload(&record, bytes, &payload);
    note_damage(head, name, whole ? NULL : "its checksum does not match", TIME_RANGE_ALL);
    *more = whole && record.kind == RECORD_GROUP;
    return !*more || apply_group(head, payload, name, more, st);
}

static bool put_end(struct bucket *bucket, const struct head *head, uint32_t group,
                    struct status *st) {
    char end[LOG_HEADER_SIZE];
    write_header(head, RECORD_END, group, STR(""), TIME_RANGE_EMPTY, end);
    return bucket_put(bucket, key_of_log_group(&head->id, group).text, str_bytes(end, sizeof end),
                      NULL, NULL, st);
}

static bool follow_objects(struct bucket *bucket, struct head *head, bool close,
                           struct status *st) {
    struct buf bytes = {0};
    bool ok = true;
    for (bool more = true; ok && more; bytes.len = 0) {
        struct key key = key_of_log_group(&head->id, head->visible + 1);
        if (bucket_get(bucket, key.text, &bytes, NULL, st)) {
            ok = apply_object(head, buf_view(&bytes), key.text, &more, st);
        } else {
            ok = st->code == STATUS_NOT_FOUND;
            more = ok && close && !put_end(bucket, head, head->visible + 1, st);
            if (more) /* there is more only if the writer came first */
                ok = st->code == STATUS_FAILED_PRECONDITION;
        }
    }
    buf_release(&bytes);
    return ok;
}

bool headlog_follow(struct bucket *bucket, struct head *head, struct status *st) {
    if (head->spoiled)
        return head_is_damaged(head) ||
               status_fail(st, STATUS_UNAVAILABLE, "a log must be read again from its start");
    return bucket_is_shared(bucket) ? follow_objects(bucket, head, false, st)
                                    : follow_file(bucket, head, st);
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
    note_damage(head, key.text, "it was copied from a directory; compact that, and copy it again",
                TIME_RANGE_ALL);
    return true;
}

/* The listing comes first, so that a live writer's later groups are not taken for a gap. */
bool headlog_audit(struct bucket *bucket, struct head *head, bool close, struct status *st) {
    uint32_t last = 0;
    if (!find_last(bucket, head, &last, st) || !headlog_follow(bucket, head, st) ||
        (!head->visible && !look_for_file(bucket, head, st)))
        return false;
    if (last > head->visible + 1 && !head_is_damaged(head))
        note_damage(head, key_of_log_group(&head->id, head->visible + 1).text, "it is missing",
                    TIME_RANGE_ALL);
    return !close || head_is_damaged(head) || follow_objects(bucket, head, true, st);
}

/* An END in a gap would not stop the writer. */
bool headlog_close_damaged(struct bucket *bucket, const struct head *head, struct status *st) {
    struct buf found = {0};
    uint32_t group = head->visible + 1;
    bool closed = !bucket_is_shared(bucket), ok = closed || find_last(bucket, head, &group, st);
    for (; ok && !closed; group++) {
        found.len = 0;
        closed = put_end(bucket, head, group, st);
        ok = closed ||
             (st->code == STATUS_FAILED_PRECONDITION &&
              bucket_get(bucket, key_of_log_group(&head->id, group).text, &found, NULL, st));
        closed |= is_end(head, buf_view(&found));
    }
    buf_release(&found);
    return ok;
}

static bool collect_group(void *arg, const struct bucket_entry *entry, struct status *st) {
    uint32_t ignored;
    return entry->size == LOG_HEADER_SIZE || strtab_intern(arg, str_from(entry->key), &ignored, st);
}

/* In both forms, since a store may have been moved with it. */
bool headlog_delete(struct bucket *bucket, const struct hash128 *id, struct status *st) {
    struct strtab keys = {0};
    bool ok = bucket_delete(bucket, key_of_log_file(id).text, st) &&
              bucket_list(bucket, key_of_log_folder(id).text, collect_group, &keys, st);
    for (size_t i = 0; ok && i < keys.len; i++)
        ok = bucket_delete(bucket, keys.at[i].ptr, st);
    strtab_release(&keys);
    return ok;
}
