/* The input is a block, taken apart into pieces with NEXT between them. It starts with
 *
 *   a byte, which is 1 for format 1; a byte, which is 0 for the true size of the index;
 *   the tenant; what follows the partitions in the footer, before its trailer
 *
 * and each partition follows PART:
 *
 *   its entry in the footer, up to its extents; its weight; the series; the rows, after their list
 *   of pages; the ids; the symbols; the totals; then each page
 *
 * It is compressed, and given the extents and checksums that fit. It has no spare footer. What is
 * salvaged of it must give the same answers from rollups and from rows, also after it has been
 * rewritten. */
#include "store/block/block_describe.h"
#include "store/encoding/keys.h"
#include "test/fuzz/pieces.h"
#include "test/fuzz/stored.h"

#define PART STR("<part>")

enum { MOST_PARTS = 4 };

struct part {
    struct str entry, weight, series;
    struct extent sections[SECTION_COUNT], totals;
};

static struct extent add_bytes(struct buf *block, struct str bytes) {
    struct extent extent = extent_of((int64_t)block->len, bytes);
    buf_str(block, bytes);
    return extent;
}

static struct extent add_section(struct buf *block, struct str plain) {
    size_t start = block->len;
    pieces_compress(plain, block);
    return extent_of((int64_t)start, str_slice(buf_view(block), start, block->len));
}

/* All but its series. */
static struct part add_part(struct buf *block, struct str input) {
    struct part part = {0};
    part.entry = pieces_take(&input, NEXT);
    part.weight = pieces_take(&input, NEXT);
    part.series = pieces_take(&input, NEXT);
    struct str rows = pieces_take(&input, NEXT);
    part.sections[SECTION_IDS] = add_section(block, pieces_take(&input, NEXT));
    part.sections[SECTION_SYMBOLS] = add_section(block, pieces_take(&input, NEXT));
    part.totals = add_bytes(block, pieces_take(&input, NEXT));
    struct buf pages = {0}, table = {0};
    size_t page_count = 0;
    for (; input.len; page_count++) {
        struct extent page = add_bytes(block, pieces_take(&input, NEXT));
        extent_encode(&page, &pages);
    }
    buf_varint(&table, page_count);
    buf_str(&table, buf_view(&pages));
    buf_str(&table, rows);
    part.sections[SECTION_ROWS] = add_section(block, buf_view(&table));
    buf_release(&pages);
    buf_release(&table);
    return part;
}

static void list_part(struct buf *footer, const struct part *part, uint32_t version) {
    buf_str(footer, part->entry);
    for (int s = 0; s < SECTION_COUNT; s++)
        extent_encode(&part->sections[s], footer);
    if (version > 1) {
        buf_str(footer, part->weight);
        extent_encode(&part->totals, footer);
    }
}

/* Returns the size of the index, as the manifest is to give it. */
static size_t assemble(struct str input, struct buf *block, struct buf *footer) {
    uint32_t version = pieces_byte(&input) == 1 ? 1 : 2;
    size_t claimed = 8 * (size_t)pieces_byte(&input), count = 0;
    struct str head = pieces_take(&input, PART);
    struct part parts[MOST_PARTS];
    while (input.len && count < MOST_PARTS)
        parts[count++] = add_part(block, pieces_take(&input, PART));
    size_t index_start = block->len;
    buf_sized(footer, pieces_take(&head, NEXT));
    buf_varint(footer, count);
    for (size_t i = 0; i < count; i++) {
        parts[i].sections[SECTION_SERIES] = add_section(block, parts[i].series);
        list_part(footer, &parts[i], version);
    }
    if (claimed)
        index_start = claimed < block->len ? block->len - claimed : 0;
    buf_str(footer, head);
    buf_text(footer, "FORNAXBL");
    buf_u32le(footer, version);
    buf_u32le(footer, (uint32_t)footer->len + 12);
    buf_u64le(footer, hash_checksum(buf_view(footer)));
    buf_str(block, buf_view(footer));
    return version > 1 ? block->len - index_start : 0;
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
    assert((rows || !deleted) && stored_is_sound(stored));
    assert(all < 0 || stored_total(stored, meta->tenant, TIME_RANGE_ALL) == all - deleted);
}

static void check_description(const struct stored *stored, const struct block_meta *meta) {
    struct block_description about = {0};
    struct status st;
    if (block_describe(stored->bucket, &meta->id, meta->size, &about, &st))
        assert(about.meta.footer_size == meta->footer_size && about.meta.index_size <= meta->size);
    else
        stored_check_refusal(&st);
    block_description_release(&about);
}

static void check_block(struct str bytes, const struct block_footer *footer, size_t index_size) {
    struct block_meta meta = {.id = footer->id,
                              .tenant = footer->tenant,
                              .times = footer->times,
                              .size = (int64_t)bytes.len,
                              .footer_size = (int64_t)footer->bytes.len,
                              .index_size = (int64_t)index_size,
                              .rows = footer->rows,
                              .samples = footer->samples};
    struct stored stored;
    stored_init(&stored, &(struct change){.add = {.at = &meta, .len = 1}});
    stored_put(&stored, key_of_block(&meta.id).text, bytes);
    stored_open(&stored);
    stored_read_all(&stored);
    check_description(&stored, &meta);
    if (stored_salvage(&stored))
        check_deleting(&stored, &meta);
    stored_release(&stored);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct buf block = {0};
    struct block_footer footer = {0};
    struct status st;
    size_t index_size = assemble(str_bytes(data, size), &block, &footer.bytes);
    if (block_footer_decode(&footer, &st))
        check_block(buf_view(&block), &footer, index_size);
    else
        stored_check_refusal(&st);
    block_footer_release(&footer);
    buf_release(&block);
    return 0;
}
