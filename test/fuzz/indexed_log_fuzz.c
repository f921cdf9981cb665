/* The input is a log of indexed groups, with GROUP between them. Each is
 *
 *   a byte: how many empty groups come before it, so that a recap's number is soon reached
 *   a byte: its number less that of its first group
 *   a byte: 1 or 2 to spoil its first or its last byte
 *   runs, with NEXT after each piece: the index up to the run's pieces; its symbols; its columns
 *
 * It is compressed, and given the sizes and checksums that fit. It is read from the start, by
 * recaps, and group by group. What either copy can seal must give a sound block with its answers.
 */
#include "source/source.h"
#include "store/encoding/keys.h"
#include "store/head/head_index.h"
#include "store/head/record.h"
#include "test/fuzz/pieces.h"
#include "test/fuzz/stored.h"

#define GROUP STR("<group>")
#define TENANT STR("one")

enum { MOST_GROUPS = 2 * RECAP_GROUPS + 4 };

static const struct log_meta meta = {.id = {{1}}};

struct log {
    uint32_t count;
    struct buf records[MOST_GROUPS];
    bool is_given[MOST_GROUPS];
};

/* The piece is the end of `data`. */
static void list_piece(const struct buf *data, size_t start, struct buf *index) {
    buf_varint(index, data->len - start);
    if (data->len > start)
        buf_u64le(index, hash_checksum(str_slice(buf_view(data), start, data->len)));
}

static void add_run(struct str *input, struct buf *runs, struct buf *data) {
    buf_str(runs, pieces_take(input, NEXT));
    struct str symbols = pieces_take(input, NEXT);
    size_t start = data->len;
    if (symbols.len)
        pieces_compress(symbols, data);
    list_piece(data, start, runs);
    start = data->len;
    buf_str(data, pieces_take(input, NEXT));
    list_piece(data, start, runs);
}

static void add_group(struct log *log, struct str input) {
    log->is_given[log->count] = input.len > 0;
    struct buf *record = &log->records[log->count++], runs = {0}, data = {0}, index = {0};
    uint32_t first = log->count - pieces_byte(&input), flaw = pieces_byte(&input);
    while (input.len)
        add_run(&input, &runs, &data);
    buf_varint(&index, first);
    list_piece(&data, 0, &index);
    buf_str(&index, buf_view(&runs));
    buf_add(record, (char[LOG_HEADER_SIZE]){0}, LOG_HEADER_SIZE);
    pieces_compress(buf_view(&index), record);
    record_write_header(&(struct head){.id = meta.id}, RECORD_INDEXED, log->count,
                        str_slice(buf_view(record), LOG_HEADER_SIZE, record->len), TIME_RANGE_ALL,
                        record->ptr);
    buf_str(record, buf_view(&data));
    if (flaw == 1 || flaw == 2)
        record->ptr[flaw == 1 ? 0 : record->len - 1] ^= 1;
    buf_release(&runs);
    buf_release(&data);
    buf_release(&index);
}

static void assemble(struct str input, struct log *log) {
    while (input.len) {
        struct str group = pieces_take(&input, GROUP);
        uint32_t before = log->count + pieces_byte(&group) % RECAP_GROUPS;
        if (before >= MOST_GROUPS)
            return;
        while (log->count < before)
            add_group(log, STR(""));
        add_group(log, group);
    }
}

static void catch_up(struct stored *stored) {
    struct source *source = store_source(stored->store);
    struct status st;
    struct snapshot *snapshot = source->ops->snapshot(source, true, &st);
    if (!snapshot)
        stored_check_refusal(&st);
    snapshot_release(snapshot);
}

static void open_copy(struct stored *stored, const struct log *log, bool follows) {
    stored_init(stored, &(struct change){.add_log = &meta});
    stored_open(stored);
    for (uint32_t i = 0; i < log->count; i++) {
        stored_put(stored, key_of_log_group(&meta.id, i + 1).text, buf_view(&log->records[i]));
        if (follows && log->is_given[i])
            catch_up(stored);
    }
}

static void check_copy(const struct log *log, bool follows) {
    struct stored sealed, unsealed;
    struct status st;
    open_copy(&sealed, log, follows);
    stored_read_all(&sealed);
    if (!follows)
        (void)stored_is_sound(&sealed);
    if (store_seal(sealed.store, &st)) {
        open_copy(&unsealed, log, follows);
        catch_up(&unsealed);
        stored_check_sealed(&sealed, &unsealed, TENANT);
        stored_release(&unsealed);
    } else {
        stored_check_refusal(&st);
    }
    stored_release(&sealed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct log log = {0};
    assemble(str_bytes(data, size), &log);
    check_copy(&log, false);
    check_copy(&log, true);
    for (uint32_t i = 0; i < log.count; i++)
        buf_release(&log.records[i]);
    return 0;
}
