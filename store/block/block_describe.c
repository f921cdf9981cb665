#include "store/block/block_describe.h"

#include "store/encoding/keys.h"

enum { USUAL_FOOTER = 32 * 1024 };

static bool read_before(struct bucket *bucket, const struct hash128 *id, int64_t end, size_t size,
                        struct buf *out, struct status *st) {
    if ((int64_t)size > end)
        return status_fail(st, STATUS_DATA_LOSS, "%s/%s is damaged: its footer is cut off",
                           bucket_name(bucket), key_of_block(id).text);
    out->len = 0;
    if (!buf_reserve(out, size))
        return buf_ok(out, st);
    out->len = size;
    struct bucket_range range = {(uint64_t)end - size, size, out->ptr};
    return bucket_read(bucket, key_of_block(id).text, &range, 1, st);
}

/* Reads the footer that ends at `end`, in one request if it has at most `guess` bytes. */
static bool read_footer(struct bucket *bucket, const struct hash128 *id, int64_t end, int64_t guess,
                        struct block_footer *out, struct status *st) {
    struct buf *bytes = &out->bytes;
    guess = guess < end ? guess : end;
    if (!read_before(bucket, id, end,
                     guess > BLOCK_TRAILER_SIZE ? (size_t)guess : BLOCK_TRAILER_SIZE, bytes, st))
        return false;
    size_t size = block_footer_size(bytes->ptr + bytes->len - BLOCK_TRAILER_SIZE);
    if (size > bytes->len && !read_before(bucket, id, end, size, bytes, st))
        return false;
    memmove(bytes->ptr, bytes->ptr + bytes->len - size, size);
    bytes->len = size;
    bool ok = block_footer_decode(out, st);
    if (ok && out->version > 1 && !hash128_equal(&out->id, id))
        ok = status_fail(st, STATUS_DATA_LOSS, "it is another block, under this name");
    return ok || fetch_blame((struct fetcher){.bucket = bucket}, &(struct piece){.id = *id}, st);
}

/* Format 1 kept the weights only in the manifest. Symbols take some ten times their stored size. */
static int64_t weight_of(const struct block_footer *footer, const struct block_part *part) {
    enum { PER_ROW = 240, PER_STACK = 100, PER_STORED_BYTE = 30 };
    if (footer->version > 1)
        return part->weight;
    return (int64_t)part->rows * PER_ROW + (int64_t)part->stacks * PER_STACK +
           (part->sections[SECTION_SYMBOLS].size + part->sections[SECTION_SERIES].size) *
               PER_STORED_BYTE;
}

bool block_describe(struct bucket *bucket, const struct hash128 *id, int64_t size,
                    struct block_description *out, struct status *st) {
    const struct block_footer *footer = &out->footer;
    if (!read_footer(bucket, id, size, USUAL_FOOTER, &out->footer, st))
        return false;
    struct block_meta *meta = &out->meta;
    *meta = (struct block_meta){.id = *id,
                                .tenant = footer->tenant,
                                .times = footer->times,
                                .created = footer->created,
                                .size = size,
                                .footer_size = (int64_t)footer->bytes.len,
                                .rows = footer->rows,
                                .samples = footer->samples};
    if (footer->version > 1)
        meta->index_size = size - footer->parts.at[0].sections[SECTION_SERIES].offset;
    for (size_t i = 0; i < footer->parts.len; i++) {
        int64_t weight = weight_of(footer, &footer->parts.at[i]);
        meta->weight = weight > meta->weight ? weight : meta->weight;
    }
    return footer->version < 2 || meta->index_size >= meta->footer_size ||
           status_fail(st, STATUS_DATA_LOSS, "%s/%s is damaged: it ends before what it lists",
                       bucket_name(bucket), key_of_block(id).text);
}

void block_description_release(struct block_description *description) {
    block_footer_release(&description->footer);
}

/* It was written before the series were, so its offsets of those count from their start. */
bool block_spare_footer(struct bucket *bucket, const struct block_meta *meta,
                        struct block_footer *out, struct status *st) {
    int64_t index = meta->size - meta->index_size;
    if (!read_footer(bucket, &meta->id, index, meta->footer_size, out, st))
        return false;
    for (size_t i = 0; i < out->parts.len; i++)
        out->parts.at[i].sections[SECTION_SERIES].offset += index;
    return true;
}
