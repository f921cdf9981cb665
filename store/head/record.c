#include "store/head/record.h"

#include "store/encoding/format.h"

enum { CHECKED_SIZE = LOG_HEADER_SIZE - 8 };

static uint64_t header_checksum(const struct hash128 *id, const void *header) {
    char checked[sizeof *id + CHECKED_SIZE];
    memcpy(checked, id, sizeof *id);
    memcpy(checked + sizeof *id, header, CHECKED_SIZE);
    return hash_checksum(str_bytes(checked, sizeof checked));
}

void record_write_header(const struct head *head, enum record_kind kind, uint32_t group,
                         struct str payload, struct time_range times, void *out) {
    uint8_t *p = out;
    store_u64le(p, load_u64le((const uint8_t *)RECORD_MAGIC));
    store_u64le(p + 8, numtab_pair(kind, STORE_FORMAT_VERSION));
    store_u64le(p + 16, numtab_pair((uint32_t)payload.len, group));
    store_u64le(p + 24, (uint64_t)times.min);
    store_u64le(p + 32, (uint64_t)times.max);
    store_u64le(p + 40, hash_checksum(payload));
    store_u64le(p + 48, header_checksum(&head->id, p));
}

bool record_read_header(const struct head *head, struct str bytes, struct record *out) {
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

bool record_is_known(const struct record *record, struct status *st) {
    if (!version_is_known(record->version, st))
        return false;
    if (record->kind < RECORD_GROUP || record->kind > RECORD_INDEXED)
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "it has a record of kind %u, which this fornax does not know; use a "
                           "newer release",
                           record->kind);
    return true;
}

bool record_read_payload(const struct record *record, struct str bytes, struct str *payload) {
    *payload = str_slice(bytes, LOG_HEADER_SIZE, LOG_HEADER_SIZE + (size_t)record->size);
    return payload->len == record->size && hash_checksum(*payload) == record->checksum;
}

bool record_spoil(struct head *head, const char *name, struct status *st) {
    head->spoiled = true;
    if (st->code != STATUS_DATA_LOSS)
        return status_wrap(st, "reading %s", name);
    head_note_damage(head, name, st->message, TIME_RANGE_ALL);
    return true;
}
