#include "store/block/block_meta.h"

#include "store/encoding/format.h"

void block_meta_encode(const struct block_meta *meta, struct buf *out) {
    buf_add(out, &meta->id, sizeof meta->id);
    buf_sized(out, meta->tenant);
    time_range_write(meta->times, out);
    buf_varints(out, (uint64_t)meta->created, (uint64_t)meta->size, (uint64_t)meta->footer_size,
                (uint64_t)meta->rows, (uint64_t)meta->samples, (uint64_t)meta->weight);
}

bool block_meta_decode(struct cursor *in, struct block_meta *meta) {
    return cursor_copy(in, &meta->id, sizeof meta->id) && cursor_sized(in, &meta->tenant) &&
           time_range_read(in, &meta->times) && cursor_size(in, &meta->created) &&
           cursor_size(in, &meta->size) && cursor_size(in, &meta->footer_size) &&
           cursor_size(in, &meta->rows) && cursor_size(in, &meta->samples) &&
           cursor_size(in, &meta->weight) && meta->footer_size <= meta->size &&
           (meta->size | meta->rows | meta->samples | meta->weight) < BLOCK_MAX_COUNT &&
           time_range_is_one_day(meta->times);
}

bool block_meta_decode_index_size(struct cursor *in, struct block_meta *meta) {
    return cursor_size(in, &meta->index_size) && meta->index_size <= meta->size &&
           (!meta->index_size || meta->index_size >= meta->footer_size);
}

int block_meta_compare(const void *left, const void *right) {
    const struct block_meta *a = left, *b = right;
    int order = str_compare(a->tenant, b->tenant);
    return order ? order : COMPARE(a->times.min, b->times.min);
}

void block_metas_sort(struct block_metas *blocks) {
    vec_sort(blocks->at, blocks->len, sizeof *blocks->at, block_meta_compare);
}

int64_t block_metas_size(const struct block_metas *blocks) {
    uint64_t size = 0;
    for (size_t i = 0; i < blocks->len; i++)
        size += (uint64_t)blocks->at[i].size;
    return (int64_t)size;
}
