/* Writing one block, front to back, in little memory. One thread.
 *
 * What a query reads of many partitions lies together, so that it takes few requests. Pages and
 * ids are written as they come. The rest waits in spools, one for each kind of reading, and a spool
 * is written when it is full. That of the series is written last, between a spare copy of the
 * footer and the footer itself. */
#ifndef STORE_BLOCK_BLOCK_WRITER_H
#define STORE_BLOCK_BLOCK_WRITER_H
#include "store/block/block.h"

/* Columns that are read together lie together: each stream fills pages of its own. The totals, each
 * the sum of all rows of a type, have one page, which lies beside the symbols. */
enum stream {
    STREAM_ROWS,
    STREAM_TYPE_ROLLUPS,
    STREAM_SERIES_ROLLUPS,
    STREAM_TOTALS,
    STREAM_COUNT
};

enum { SPOOL_SYMBOLS, SPOOL_ROWS, SPOOL_SERIES, SPOOL_COUNT };

struct spool {
    struct buf bytes;
    size_t first_part; /* from this one on, the footer's offsets still count from its start */
};

struct block_writer {
    struct bucket *bucket;
    struct block_meta meta; /* so far */
    struct bucket_upload *upload;
    struct block_footer footer; /* the caller fills its sources */
    struct arena services;
    struct spool spools[SPOOL_COUNT];

    /* The partition being written. The caller fills all but the pages and the series' gaps. */
    struct block_series series;
    struct block_rows rows;
    VEC(struct hash128) ids;

    struct buf open_pages[STREAM_COUNT];
    uint32_t open_numbers[STREAM_COUNT];
};

/* Borrows the tenant. `generation` is that of the manifest that its inputs are from. Release the
 * writer whatever happens: that abandons an unfinished block. */
void block_writer_init(struct block_writer *writer, struct bucket *bucket, struct str tenant,
                       int64_t created, int64_t generation);
void block_writer_release(struct block_writer *writer);

/* Sets the column's page and offset. */
bool block_writer_add(struct block_writer *writer, enum stream stream, struct str bytes,
                      struct column *column, struct status *st);

/* Partitions come in order of service. `weight` is the memory that this one took. */
bool block_writer_end_part(struct block_writer *writer, struct str service, const struct symdb *db,
                           size_t weight, struct status *st);

/* Adds a partition of another block as it is. It takes the memory of its rows and its compressed
 * symbols. */
bool block_writer_copy_part(struct block_writer *writer, const struct block *from,
                            struct status *st);

/* Appends the block to `out`, unless it has no partition: then nothing is stored. */
bool block_writer_finish(struct block_writer *writer, struct block_metas *out, struct status *st);
#endif
