/* Learning from a block itself what the manifest would say of it. */
#ifndef STORE_BLOCK_BLOCK_DESCRIBE_H
#define STORE_BLOCK_BLOCK_DESCRIBE_H
#include "store/block/block_format.h"
#include "store/block/block_meta.h"
#include "store/object/fetch.h"

struct block_description {  /* {0} is empty */
    struct block_meta meta; /* its tenant points into the footer */
    struct block_footer footer;
};

/* Of the object with that id and size. A failure is STATUS_DATA_LOSS, or one of the bucket's.
 * Release it either way. */
bool block_describe(struct bucket *bucket, const struct hash128 *id, int64_t size,
                    struct block_description *out, struct status *st);
void block_description_release(struct block_description *description);

/* Reads the footer's spare copy, which lies before the index, and which format 1 lacks. Release it
 * either way. */
bool block_spare_footer(struct bucket *bucket, const struct block_meta *meta,
                        struct block_footer *out, struct status *st);
#endif
