/* What a block holds, and how its tables are laid out in bytes. A block has one tenant's data of
 * one UTC day. Each partition has pages of columns and four sections; a footer ends the block. */
#ifndef STORE_BLOCK_BLOCK_FORMAT_H
#define STORE_BLOCK_BLOCK_FORMAT_H
#include "store/encoding/extent.h"
#include "store/encoding/row.h"
#include "store/encoding/series.h"

/* Each is one zstd frame. The ids are 16 bytes for each row; the symbols are in symdb's form. */
enum section { SECTION_SERIES, SECTION_ROWS, SECTION_IDS, SECTION_SYMBOLS, SECTION_COUNT };

/* A partition, as the footer tells of it. */
struct block_part {
    struct str service;
    struct time_range times;
    uint32_t rows, stacks;
    int64_t samples;
    struct extent sections[SECTION_COUNT];

    /* Both are 0 in format 1. */
    int64_t weight;       /* about the memory that rewriting it takes */
    struct extent totals; /* its last page, with the sum of each type; the size is 0 without one */
};

struct block_footer { /* {0} is empty */
    struct str tenant;
    VEC(struct block_part) parts; /* by service; one may have several */
    struct buf bytes;             /* the strings point into it */

    /* What it takes to list the block again. Format 1 has none of it. */
    struct hash128 id;
    int64_t created;
    VEC(struct hash128) sources; /* the log or the blocks that it replaces */

    /* Made on reading, the last three of all the partitions. */
    uint32_t version;
    struct time_range times;
    int64_t rows, samples;
};

struct series_summary {
    uint32_t type; /* series of one profile type share a number */
    uint32_t rows;
    struct time_range times;
    int64_t longest_gap; /* no row is further from the next */
};

/* Whether the series has a row within `range` for certain, so that its rows need not be read. */
bool series_summary_proves_row(const struct series_summary *summary, struct time_range range);

struct block_series { /* {0} is empty */
    struct series_index index;
    VEC(struct series_summary) summaries;
    struct ids type_sizes; /* how many series each type has */
};

/* The exact sum of a run of a scope's rows. A scope is a series, numbered as that is, or all series
 * of one type, numbered after them. */
struct rollup {
    uint32_t scope, first, row_count;
    struct column column;
};

struct block_rows { /* {0} is empty */
    VEC(struct extent) pages;
    VEC(struct row) rows;       /* by type, then time */
    VEC(struct rollup) rollups; /* by scope, then first row, then longest first */

    /* Made on reading. Scope s has the rows scope_rows[row_starts[s]] up to row_starts[s + 1], by
     * time, and the rollups from rollup_starts[s] up to rollup_starts[s + 1]. */
    struct ids scope_rows, row_starts, rollup_starts;
};

/* The readers check everything that later code relies on, and fail with STATUS_DATA_LOSS. Release
 * what they were given either way. The footer's reads its own `bytes`. */
void block_footer_encode(const struct block_footer *footer, struct buf *out);
bool block_footer_decode(struct block_footer *footer, struct status *st);
void block_footer_release(struct block_footer *footer);

/* The footer's size, as the block's last BLOCK_TRAILER_SIZE bytes give it. */
enum { BLOCK_TRAILER_SIZE = 24 };
size_t block_footer_size(const char *trailer);

/* The place of the first partition whose service is not before that one. */
size_t block_footer_find(const struct block_footer *footer, struct str service);

/* Counts the series of each type, once the summaries stand. */
bool block_series_count_types(struct block_series *series, struct status *st);
void block_series_encode(const struct block_series *series, struct buf *out);
bool block_series_decode(struct block_series *series, struct str bytes, bool has_gaps,
                         struct status *st);
size_t block_series_size(const struct block_series *series);
void block_series_release(struct block_series *series);

/* The page of totals is in the footer, so encoding is not given it, and decoding adds it. */
void block_rows_sort_rollups(struct block_rows *rows);
void block_rows_encode(const struct block_rows *rows, struct buf *out);
bool block_rows_decode(struct block_rows *rows, struct str bytes, const struct block_series *series,
                       const struct extent *totals, struct status *st);
size_t block_rows_size(const struct block_rows *rows);
void block_rows_release(struct block_rows *rows);

/* The places in `scope_rows` of the scope's rows within `times`: from *first up to *end. */
void block_rows_in_range(const struct block_rows *rows, uint32_t scope, struct time_range times,
                         uint32_t *first, uint32_t *end);
#endif
