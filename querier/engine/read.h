/* Selecting and merging: everything that the rest of the querier knows of the store. Answers are
 * whole and exact, and do not depend on how the data lies in heads, blocks, threads or pods. */
#ifndef ENGINE_READ_H
#define ENGINE_READ_H
#include "pkg/model/profile.h"
#include "pkg/model/selection.h"
#include "pkg/model/tree.h"
#include "pkg/sys/pool.h"

/* What lasts as long as the process. Everything is borrowed. */
struct querier {
    struct store *store;
    struct pool *pool;   /* may be NULL */
    struct peers *peers; /* NULL on one machine */
};

/* One request's view of the store: all its reads see the same data. */
struct reader {
    const struct querier *querier;
    const struct cancel *cancel;
    struct snapshot *snapshot;
    atomic_bool *lost_block; /* tells read_run to start over */
};

/* Calls `run` with a reader. If compaction takes a block away meanwhile, it calls it again with a
 * newer one, so `run` must be able to start over. `cancel` may be NULL. */
bool read_run(const struct querier *querier, const struct cancel *cancel,
              bool (*run)(void *arg, const struct reader *reader, struct status *st), void *arg,
              struct status *st);

/* The sum of the selected samples. Inlined calls are frames, and a location without symbols is
 * named `file!0xaddress`. TREE_BY_NAME is the fast one. An overflow is STATUS_OUT_OF_RANGE. */
struct tree *read_tree(const struct reader *reader, const struct selection *selection,
                       enum tree_detail detail, struct status *st);

/* The same sum by location: one sample for each distinct stack, in a canonical order, with only the
 * symbols in use. It has one type, whose strings are empty, and no labels and no time. */
struct profile *read_profile(const struct reader *reader, const struct selection *selection,
                             struct status *st);

/* The visitors below are called one at a time, in no set order, and may meet a series more than
 * once. What they are given lasts only for the call. */

/* Each series that has a profile in the range. The id filters are not looked at. */
bool read_series(const struct reader *reader, const struct selection *selection,
                 bool (*visit)(void *arg, struct labels labels, struct status *st), void *arg,
                 struct status *st);

/* What one series got from one profile; with `by_span`, from one span of it. */
struct point {
    int64_t time, duration; /* nanoseconds */
    int64_t value;          /* above 0 */
    struct hash128 profile; /* with `with_ids` */
    struct span span;       /* with `by_span` */
};

struct point_query {
    bool with_ids;
    bool by_span; /* samples without a span are left out */

    /* Counts only some stacks, where not NULL. It gets a tree of stacks, which has no values,
     * and sets counted[node], for each node, to whether the stack that ends there counts. It may be
     * called on several threads at once. */
    bool (*filter)(void *arg, const struct tree *stacks, bool *counted, struct status *st);
    void *filter_arg;
    enum tree_detail filter_detail;

    /* Some points of one series, in no set order. */
    bool (*visit)(void *arg, struct labels labels, const struct point *points, size_t count,
                  struct status *st);
    void *visit_arg;
};

bool read_points(const struct reader *reader, const struct selection *selection,
                 const struct point_query *query, struct status *st);

/* The times of a tenant's oldest and newest profiles within retention; false in *any for none. */
bool read_extent(const struct reader *reader, struct str tenant, bool *any, int64_t *oldest,
                 int64_t *newest, struct status *st);

/* What a selection touches, in heads and in blocks. */
struct read_cost {
    uint64_t components; /* heads or blocks */
    uint64_t series, profiles, samples;
    uint64_t index_bytes, profile_bytes, symbol_bytes;
    uint64_t entries; /* that a merge reads, thanks to rollups */
};

struct read_analysis {
    struct read_cost heads, blocks;
    uint64_t distinct_series;
};

bool read_analyze(const struct reader *reader, const struct selection *selection,
                  struct read_analysis *out, struct status *st);
#endif
