/* The input is a log's file, of plain groups. Each record is taken to reach to the next, and is
 * given the size and the checksums that fit, except where a checksum starts with a 0 byte: that one
 * is left wrong. It is read as a file, and as the objects of a shared bucket. What can be sealed
 * must give a sound block with the same answers. */
#include "store/encoding/keys.h"
#include "store/head/headlog_file.h"
#include "test/fuzz/stored.h"

#define MAGIC STR("FORNAXLG")
#define TENANT STR("one")

enum { AT_KIND = 12, AT_SIZE = 20, AT_PAYLOAD_SUM = 40, AT_HEADER_SUM = 48, KIND_SYNCED = 2 };

static const struct log_meta meta = {.id = {{1}}};

/* Takes the next record off the front; false if there is none. */
static bool next_record(struct str *rest, struct str *record) {
    size_t start = str_find(*rest, MAGIC);
    if (start == STR_NONE || rest->len - start < LOG_HEADER_SIZE)
        return false;
    size_t size = str_find(str_slice(*rest, start + LOG_HEADER_SIZE, rest->len), MAGIC);
    size_t end = size == STR_NONE ? rest->len : start + LOG_HEADER_SIZE + size;
    *record = str_slice(*rest, start, end);
    *rest = str_slice(*rest, end, rest->len);
    return true;
}

static void mend(struct buf *file) {
    for (struct str rest = buf_view(file), record; next_record(&rest, &record);) {
        uint8_t *header = (uint8_t *)record.ptr;
        struct str payload = str_slice(record, LOG_HEADER_SIZE, record.len);
        if (header[AT_PAYLOAD_SUM]) {
            for (unsigned i = 0; i < 4; i++)
                header[AT_SIZE + i] = (uint8_t)(payload.len >> 8 * i);
            store_u64le(header + AT_PAYLOAD_SUM, hash_checksum(payload));
        }
        char checked[sizeof meta.id + AT_HEADER_SUM];
        memcpy(checked, &meta.id, sizeof meta.id);
        memcpy(checked + sizeof meta.id, header, AT_HEADER_SUM);
        if (header[AT_HEADER_SUM])
            store_u64le(header + AT_HEADER_SUM, hash_checksum(str_bytes(checked, sizeof checked)));
    }
}

static void read_as_file(struct str file) {
    struct status st;
    struct cache *cache = cache_new(1 << 20, &st);
    struct head *head = head_new(meta.id, 0, false, cache, &st);
    assert(cache && head);
    size_t torn;
    if (headlog_replay_file(file, "log", head, &torn, &st))
        assert(torn <= file.len && !(torn && head_is_damaged(head)));
    else
        stored_check_refusal(&st);
    head_release(head);
    cache_free(cache);
}

static void open_as_objects(struct stored *stored, struct str file) {
    stored_init(stored, &(struct change){.add_log = &meta});
    uint32_t group = 0;
    for (struct str record; next_record(&file, &record);)
        if (record.ptr[AT_KIND] != KIND_SYNCED)
            stored_put(stored, key_of_log_group(&meta.id, ++group).text, record);
    stored_open(stored);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct buf file = {0};
    struct stored sealed, unsealed;
    struct status st;
    buf_add(&file, data, size);
    mend(&file);
    open_as_objects(&sealed, buf_view(&file));
    read_as_file(buf_view(&file));
    stored_read_all(&sealed);
    if (store_seal(sealed.store, &st)) {
        open_as_objects(&unsealed, buf_view(&file));
        stored_check_sealed(&sealed, &unsealed, TENANT);
        stored_release(&unsealed);
    } else {
        stored_check_refusal(&st);
    }
    stored_release(&sealed);
    buf_release(&file);
    return 0;
}
