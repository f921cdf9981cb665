#include "store/head/headlog.h"

#include "store/encoding/keys.h"

bool headlog_write(const struct headlog_ops *ops, struct headlog *log, struct buf *record,
                   struct time_range times, struct status *st) {
    if (!buf_ok(record, st))
        return false;
    if (record->len > UINT32_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a group of writes is over 4 GiB");
    struct str bytes = buf_view(record);
    record_write_header(log->head, RECORD_GROUP, log->head->visible + 1,
                        str_slice(bytes, LOG_HEADER_SIZE, bytes.len), times, record->ptr);
    return ops->append(log, bytes, times, st);
}

bool headlog_follow(const struct headlog_ops *ops, struct bucket *bucket, struct head *head,
                    struct status *st) {
    if (!head->spoiled)
        return ops->follow(bucket, head, st);
    return head_is_damaged(head) ||
           status_fail(st, STATUS_UNAVAILABLE, "a log must be read again from its start");
}

bool headlog_is_end(const struct bucket_entry *entry) {
    return entry->size == LOG_HEADER_SIZE;
}

static bool collect_group(void *arg, const struct bucket_entry *entry, struct status *st) {
    uint32_t ignored;
    return headlog_is_end(entry) || strtab_intern(arg, str_from(entry->key), &ignored, st);
}

bool headlog_delete(struct bucket *bucket, const struct hash128 *id, struct status *st) {
    if (!bucket_delete(bucket, key_of_log_file(id).text, st))
        return false;
    struct strtab keys = {0};
    bool ok = bucket_list(bucket, key_of_log_folder(id).text, collect_group, &keys, st);
    for (size_t i = 0; ok && i < keys.len; i++)
        ok = bucket_delete(bucket, keys.at[i].ptr, st);
    strtab_release(&keys);
    return ok;
}
