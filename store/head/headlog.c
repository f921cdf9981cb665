#include "store/head/headlog.h"

#include "pkg/bucket/key_list.h"
#include "store/encoding/keys.h"

bool headlog_finish_record(const struct headlog *log, enum record_kind kind, struct buf *record,
                           size_t payload_size, struct time_range times, struct status *st) {
    if (!buf_ok(record, st))
        return false;
    if (record->len > UINT32_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a group of writes is over 4 GiB");
    record_write_header(log->head, kind, log->head->visible + 1,
                        str_bytes(record->ptr + LOG_HEADER_SIZE, payload_size), times, record->ptr);
    return true;
}

bool headlog_is_end(const struct bucket_entry *entry) {
    return entry->size == LOG_HEADER_SIZE;
}

struct measuring {
    struct key log;
    int64_t size;
};

static bool measure(void *arg, const struct bucket_entry *entry, struct status *st) {
    (void)st;
    struct measuring *m = arg;
    if (str_has_prefix(str_from(entry->key), str_from(m->log.text)))
        m->size += (int64_t)entry->size;
    return true;
}

bool headlog_size(struct bucket *bucket, const struct hash128 *id, int64_t *size,
                  struct status *st) {
    struct measuring m = {.log = key_of_log(id)};
    bool ok = bucket_list(bucket, KEY_LOGS, measure, &m, st);
    *size = m.size;
    return ok;
}

static bool collect_group(void *keys, const struct bucket_entry *entry, struct status *st) {
    return headlog_is_end(entry) || key_list_add(keys, entry->key, st);
}

bool headlog_delete(struct bucket *bucket, const struct hash128 *id, struct status *st) {
    struct key_list keys = {0};
    bool ok = key_list_add(&keys, key_of_log_count(id).text, st) &&
              key_list_add(&keys, key_of_log_file(id).text, st) &&
              bucket_list(bucket, key_of_log_folder(id).text, collect_group, &keys, st) &&
              bucket_delete_many(bucket, keys.at, keys.len, st);
    key_list_release(&keys);
    return ok;
}
