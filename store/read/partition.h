/* A partition is the store's kind of slice: one service of one tenant, in one head or block, within
 * a range of time. head_partition.c and block_partition.c say how each finds its rows and their
 * bytes; sums, points, sealing and compaction are written once, on top of that. */
#ifndef STORE_READ_PARTITION_H
#define STORE_READ_PARTITION_H
#include "pkg/model/tree.h"
#include "source/source.h"
#include "store/encoding/row.h"
#include "store/object/fetch.h"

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

enum pick_detail {
    PICK_SERIES, /* only the labels of those that have a row; profile ids are not looked at */
    PICK_ROWS,
    PICK_ROWS_AND_IDS,
};

struct columns {
    VEC_OF(struct column);
    VEC(int64_t) weights; /* of each, in a plan for a selection that has weights */

    /* If a plan is given cuts, none of its columns crosses one, and `steps` has that of each. */
    struct time_cuts cuts;
    struct ids steps;
};

static inline int64_t columns_weight(const struct columns *columns, size_t i) {
    return columns->weights.len ? columns->weights.at[i] : 1;
}

/* Gives that weight to those that have none yet. */
bool columns_weigh(struct columns *columns, int64_t weight, struct status *st);
/* Appends a column whose first row has that time. */
bool columns_add(struct columns *columns, struct column column, int64_t time, struct status *st);
uint64_t columns_entries(const struct columns *columns); /* of all together */
void columns_release(struct columns *columns);

struct column_visitor {
    bool (*visit)(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st);
    void *arg;
    struct pool *pool; /* with NULL, all calls are on this thread */
    unsigned lanes;    /* the most threads to use; 0 for all */
    const struct cancel *cancel;
    bool once; /* the pages are not worth keeping in the cache */
};

struct partition {
    struct slice slice;
    const struct partition_ops *ops;
    struct fetcher fetcher;  /* without a bucket in a store that has none */
    struct time_range range; /* rows of other times are passed over */

    /* Of a block; 0 in a head. */
    uint32_t row_count; /* between them, its rows use every one of its stacks */
    uint64_t index_bytes, symbol_bytes;
};

/* A need beyond enum slice_need, for the store's own use: all of the partition's stored bytes. */
enum { NEED_EVERYTHING = NEED_SYMBOLS << 1 };

enum read_stage { STAGE_SERIES, STAGE_ROWS, STAGE_SAMPLES };

struct wanting {
    enum read_stage stage;
    const struct selection *selection;
    unsigned needs;
    struct time_cuts cuts;
};

struct partition_ops {
    bool (*pick)(const struct partition *partition, const struct selection *selection,
                 enum pick_detail detail, struct picked *out, struct status *st);
    /* The fewest columns, rollups among them, that add up to the rows of the series that match.
     * NULL if there are no rollups. */
    bool (*plan)(const struct partition *partition, const struct selection *selection,
                 const struct series_visitor *by_series, struct columns *out, struct status *st);
    /* The row's spans, in the guise of a column. */
    struct column (*spans_of)(const struct row *row);
    bool (*visit)(const struct partition *partition, const struct column *columns, size_t count,
                  const struct column_visitor *visitor, struct status *st);
    /* Appends the pieces that will be read at that stage. It reads those of the stages before. */
    bool (*want)(const struct partition *partition, const struct wanting *wanting,
                 struct pieces *out, struct status *st);
};

/* The `spans_of` of rows that lie in pages. */
struct column spans_in_page(const struct row *row);

/* For a slice that the store listed. */
static inline const struct partition *partition_of(const struct slice *slice) {
    return (const struct partition *)slice;
}

/* Every row of every tenant. A copy of it has no tenant. */
extern const struct selection select_everything;

/* Every row of one service of a tenant. It borrows both, and must not be moved. */
struct service_selection {
    struct matcher matcher;
    struct selector selector;
    struct selection selection;
};

void select_service(struct service_selection *out, const struct str *tenant, struct str service);

bool selection_takes_tenant(const struct selection *selection, struct str tenant);
bool selection_takes_service(const struct selection *selection, struct str service, bool *takes,
                             struct status *st);
bool selection_takes_profile(const struct selection *selection, const struct hash128 *id);

/* The rows of the selected series and profile ids. Release them either way. */
bool partition_pick(const struct partition *partition, const struct selection *selection,
                    enum pick_detail detail, struct picked *out, struct status *st);

/* The fewest columns that add up to the selected rows: rollups where they fit. If the selection
 * names spans or traces, they are the rows' lists of spans instead. Unless `by_series` is NULL,
 * no column mixes series, and the visitor is called each time that those of one were appended.
 * A weight may be negative, to take back part of a rollup, but not with `by_series` or spans. */
bool partition_plan(const struct partition *partition, const struct selection *selection,
                    const struct series_visitor *by_series, struct columns *out, struct status *st);

/* Appends the rows' columns or their lists of spans. */
bool partition_plan_rows(const struct partition *partition, const struct row *rows, size_t count,
                         bool of_spans, struct columns *out, struct status *st);

/* Gives the visitor the bytes of each column, in the order in which they are cheapest to read. */
bool partition_visit(const struct partition *partition, const struct column *columns, size_t count,
                     const struct column_visitor *visitor, struct status *st);

/* Replaces `out` by those samples of a row's list of spans that the selection takes. */
bool partition_read_spans(const struct partition *partition, const struct selection *selection,
                          const struct column *spans, const char *bytes, struct span_samples *out,
                          struct status *st);

/* Multiplies a value by its weight, and adds that to a total. An overflow is STATUS_OUT_OF_RANGE.
 */
static inline bool partition_weigh_value(int64_t *value, int64_t weight, int64_t *total,
                                         struct status *st) {
    return (!__builtin_mul_overflow(*value, weight, value) || tree_overflow(st)) &&
           tree_add_value(total, *value, st);
}

void partitions_sort(struct slices *slices); /* by tenant, service and time */

/* For `pick`: says that the rows from `first` on are those of a series of the index. */
struct series_index;
bool picked_add_series(struct picked *picked, const struct series_index *index, uint32_t id,
                       size_t first, struct status *st);

/* Keeps row i if !dropped[i]. */
void picked_drop(struct picked *picked, const bool *dropped);
void picked_release(struct picked *picked);
#endif
