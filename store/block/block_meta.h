/* What is known of a block without reading it: its entry in the manifest. */
#ifndef STORE_BLOCK_BLOCK_META_H
#define STORE_BLOCK_BLOCK_META_H
#include "pkg/base/hash.h"
#include "pkg/base/vec.h"
#include "pkg/model/time_range.h"

struct block_meta {
    struct hash128 id;
    struct str tenant;
    struct time_range times; /* within one UTC day */
    int64_t created;         /* of the newest head that went into it */
    int64_t size, footer_size;
    int64_t index_size; /* of its series and its footer, which end it; 0 in format 1 */
    int64_t rows, samples;
    int64_t weight;  /* about the memory that rewriting its largest partition takes */
    bool may_be_cut; /* not stored: its end is not to be fetched with the rest */
};

static inline bool block_is_format_1(const struct block_meta *meta) {
    return !meta->index_size;
}

static inline bool blocks_share_a_day(const struct block_meta *a, const struct block_meta *b) {
    return str_equal(a->tenant, b->tenant) && day_of(a->times.min) == day_of(b->times.min);
}

struct block_metas {
    VEC_OF(struct block_meta);
};

int block_meta_compare(const void *left, const void *right); /* by tenant, then time */
void block_metas_sort(struct block_metas *blocks);
int64_t block_metas_size(const struct block_metas *blocks); /* in bytes, together */

/* All but the size of the index, which format 1 lacks. */
void block_meta_encode(const struct block_meta *meta, struct buf *out);
bool block_meta_decode(struct cursor *in, struct block_meta *meta); /* the tenant borrows `in` */
bool block_meta_decode_index_size(struct cursor *in, struct block_meta *meta);
#endif
