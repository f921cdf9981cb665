/* The input is a block of one partition, taken apart into pieces with SEPARATOR between them:
 *
 *   the footer up to the partition's extents; what follows them in the footer, before its trailer;
 *   the series; the rows, after their list of pages; the ids; the symbols; then each page
 *
 * It is compressed, and given the extents and checksums that fit. A block that passes for sound
 * must give the same answers from rollups and from rows, also after it has been rewritten. */
#include <zstd.h>

#include "store/encoding/format.h"
#include "store/encoding/keys.h"
#include "test/fuzz/stored.h"

#define SEPARATOR STR("<next>")

static struct str next_piece(struct str *rest) {
    size_t end = str_find(*rest, SEPARATOR);
    struct str piece = str_slice(*rest, 0, end == STR_NONE ? rest->len : end);
    *rest = str_slice(*rest, end == STR_NONE ? rest->len : end + SEPARATOR.len, rest->len);
    return piece;
}

static void add_extent(struct buf *block, struct str bytes, struct buf *list) {
    buf_varints(list, block->len, bytes.len);
    buf_u64le(list, hash_checksum(bytes));
    buf_str(block, bytes);
}

static void add_section(struct buf *block, struct str bytes, struct buf *footer) {
    struct buf packed = {0};
    size_t room = ZSTD_compressBound(bytes.len);
    bool reserved = buf_reserve(&packed, room);
    assert(reserved);
    packed.len = ZSTD_compress(packed.ptr, room, bytes.ptr, bytes.len, 1);
    add_extent(block, buf_view(&packed), footer);
    buf_release(&packed);
}

static void assemble(struct str input, struct buf *block, struct buf *footer) {
    buf_str(footer, next_piece(&input));
    struct str more_footer = next_piece(&input), sections[SECTION_COUNT];
    for (int s = 0; s < SECTION_COUNT; s++)
        sections[s] = next_piece(&input);
    struct buf pages = {0}, rows = {0};
    size_t page_count = 0;
    for (; input.len; page_count++)
        add_extent(block, next_piece(&input), &pages);
    buf_varint(&rows, page_count);
    buf_str(&rows, buf_view(&pages));
    buf_str(&rows, sections[SECTION_ROWS]);
    sections[SECTION_ROWS] = buf_view(&rows);
    for (int s = 0; s < SECTION_COUNT; s++)
        add_section(block, sections[s], footer);
    buf_str(footer, more_footer);
    buf_text(footer, "FORNAXBL");
    buf_u32le(footer, STORE_FORMAT_VERSION);
    buf_u32le(footer, (uint32_t)footer->len + 12);
    buf_u64le(footer, hash_checksum(buf_view(footer)));
    buf_str(block, buf_view(footer));
    buf_release(&pages);
    buf_release(&rows);
}

static void check_deleting(struct stored *stored, const struct block_meta *meta) {
    struct time_range half = {meta->times.min,
                              meta->times.min + (meta->times.max - meta->times.min) / 2};
    int64_t all = stored_total(stored, meta->tenant, TIME_RANGE_ALL);
    int64_t deleted = stored_total(stored, meta->tenant, half);
    struct selection selection = {&meta->tenant, 1, &(struct selector){0}, .start = half.min,
                                  .end = half.max};
    uint64_t rows;
    struct status st;
    if (!store_delete(stored->store, &selection, NULL, &rows, &st)) {
        stored_check_refusal(&st);
        return;
    }
    assert(rows && stored_is_sound(stored));
    assert(all < 0 || stored_total(stored, meta->tenant, TIME_RANGE_ALL) == all - deleted);
}

static void check_block(struct str bytes, const struct block_footer *footer) {
    struct block_meta meta = {.tenant = footer->tenant,
                              .times = footer->times,
                              .size = (int64_t)bytes.len,
                              .footer_size = (int64_t)footer->bytes.len,
                              .rows = footer->rows,
                              .samples = footer->samples};
    struct stored stored;
    stored_init(&stored, &(struct change){.add = {.at = &meta, .len = 1}});
    stored_put(&stored, key_of_block(&meta.id).text, bytes);
    stored_open(&stored);
    stored_read_all(&stored);
    if (stored_is_sound(&stored))
        check_deleting(&stored, &meta);
    stored_release(&stored);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct buf block = {0};
    struct block_footer footer = {0};
    struct status st;
    assemble(str_bytes(data, size), &block, &footer.bytes);
    if (block_footer_decode(&footer, &st))
        check_block(buf_view(&block), &footer);
    else
        stored_check_refusal(&st);
    block_footer_release(&footer);
    buf_release(&block);
    return 0;
}
