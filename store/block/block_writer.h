/* Writing one block, front to back, in little memory. One thread. */
#ifndef STORE_BLOCK_BLOCK_WRITER_H
#define STORE_BLOCK_BLOCK_WRITER_H
#include "pkg/bucket/bucket.h"
#include "store/block/block_format.h"
#include "store/block/block_meta.h"
#include "symdb/symdb.h"

/* Columns that are read together lie together: each stream fills pages of its own. */
enum stream { STREAM_ROWS, STREAM_TYPE_ROLLUPS, STREAM_SERIES_ROLLUPS, STREAM_COUNT };

struct block_writer {
    struct bucket *bucket;
    struct block_meta meta; /* so far */
    struct bucket_upload *upload;
    struct block_footer footer;
    struct arena services;

    /* The partition being written. The caller fills all but the pages. */
    struct block_series series;
    struct block_rows rows;
    VEC(struct hash128) ids;

    struct buf open_pages[STREAM_COUNT];
    uint32_t open_numbers[STREAM_COUNT];
};

/* Borrows the tenant. Release the writer whatever happens: that abandons an unfinished block. */
void block_writer_init(struct block_writer *writer, struct bucket *bucket, struct str tenant,
                       int64_t created);
void block_writer_release(struct block_writer *writer);

/* Sets the column's page and offset. */
bool block_writer_add(struct block_writer *writer, enum stream stream, struct str bytes,
                      struct column *column, struct status *st);

/* Partitions come in order of service. `weight` is the memory that this one took. */
bool block_writer_end_part(struct block_writer *writer, struct str service, const struct symdb *db,
                           size_t weight, struct status *st);

/* Appends the block to `out`, unless it has no partition: then nothing is stored. */
bool block_writer_finish(struct block_writer *writer, struct block_metas *out, struct status *st);
#endif
