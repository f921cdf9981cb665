/* Reading the store. A snapshot is all that was acknowledged at one moment, and falls into slices:
 * one partition of one head or block each. No row is in two slices. Snapshots and slices never
 * change, and many threads may use one.
 *
 * STATUS_NOT_FOUND from any of these says that a block is gone: take a new snapshot. */
#ifndef STORE_READ_SNAPSHOT_H
#define STORE_READ_SNAPSHOT_H
#include "pkg/base/cancel.h"
#include "store/block/block.h"
#include "store/store.h"
#include "symdb/resolve.h"

struct snapshot;

/* In a shared bucket, others' writes may be up to half a second behind, unless `latest`. */
struct snapshot *snapshot_take(struct store *store, bool latest, struct status *st);
void snapshot_release(struct snapshot *snapshot); /* accepts NULL */
int64_t snapshot_generation(const struct snapshot *snapshot);

struct slice {               /* it lasts as long as its snapshot and its list */
    struct time_range times; /* the selection's range, within retention */
    struct str tenant, service;
    struct block block;              /* of a block; otherwise its `meta` is NULL */
    const struct snapshot *snapshot; /* of a head, with the next two */
    size_t head_index;
    struct head_part *part;
};

struct slices { /* {0} is empty */
    VEC_OF(struct slice);
    struct arena text;
};

/* Appends those that may have something of the selection. The functions below take the same one. */
bool snapshot_slices(const struct snapshot *snapshot, const struct selection *selection,
                     struct slices *out, struct status *st);
void slices_release(struct slices *slices);

/* A slice of a block, by a name that any process on the bucket can read it by, with no manifest.
 * Decoding borrows the bytes, and refuses a block of a tenant that is not the selection's. */
void slice_encode(const struct slice *slice, struct buf *out);
bool slice_decode(struct store *store, struct str bytes, const struct selection *selection,
                  struct slices *out, struct status *st);

struct picked_series {
    struct labels labels;
    size_t first, count; /* of the rows */
};

/* Rows, by series. {0} is empty. */
struct picked {
    VEC(struct picked_series) series;
    VEC(struct row) rows;
    VEC(struct hash128) ids; /* of each row's profile, if they were asked for */
    struct arena arena;
    struct cache_pin *pin;
};

/* Those of the selected series, times and profile ids. Release them either way. */
bool slice_pick(const struct slice *slice, const struct selection *selection, bool with_ids,
                struct picked *out, struct status *st);
void picked_release(struct picked *picked);

struct time_range picked_times(const struct picked *picked);

/* Keeps row i if !dropped[i]. */
void picked_drop(struct picked *picked, const bool *dropped);

/* Only the labels of the series that have a row in the range. */
bool slice_pick_series(const struct slice *slice, const struct selection *selection,
                       struct picked *out, struct status *st);

/* The times of the selected rows; TIME_RANGE_EMPTY for none. */
bool slice_extent(const struct slice *slice, const struct selection *selection,
                  struct time_range *out, struct status *st);

struct columns {
    VEC_OF(struct column);
};

/* The fewest columns that add up to the selected rows: rollups where they fit. If the selection
 * names spans or traces, they are the rows' lists of spans instead. */
bool slice_plan(const struct slice *slice, const struct selection *selection, struct columns *out,
                struct status *st);

/* The value of each stack, from that plan. `stack_count` must have been learnt after it was made.
 * An overflow is STATUS_OUT_OF_RANGE. Release the result with mem_free. */
int64_t *slice_sum(const struct slice *slice, const struct selection *selection,
                   const struct columns *plan, uint32_t stack_count, struct pool *pool,
                   const struct cancel *cancel, struct status *st);

/* The row's spans, in the guise of a column. */
struct column slice_spans_of(const struct slice *slice, const struct row *row);
bool selection_takes_span(const struct selection *selection, const struct span *span);

static inline bool selection_names_spans(const struct selection *selection) {
    return selection->span_id_count || selection->trace_id_count;
}

struct column_visitor {
    bool (*visit)(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st);
    void *arg;
    struct pool *pool; /* with NULL, all calls are on this thread */
    unsigned lanes;    /* the most threads to use; 0 for all */
    const struct cancel *cancel;
    bool once; /* the pages are not worth keeping in the cache */
};

/* Gives the visitor the bytes of each column, in the order in which they are cheapest to read. */
bool slice_visit(const struct slice *slice, const struct column *columns, size_t count,
                 const struct column_visitor *visitor, struct status *st);

/* Both cover every row that was picked or planned before the call. */
uint32_t slice_stack_count(const struct slice *slice);
const struct stack_names *slice_names(const struct slice *slice, enum tree_detail detail,
                                      const struct cancel *cancel, struct cache_pin **pin,
                                      struct status *st);

/* symdb_import_nodes, from the slice's symbols. `stacks` grows if a head has gained some. */
bool slice_import(const struct slice *slice, struct symdb *into, struct ids *stacks,
                  struct status *st);
#endif
