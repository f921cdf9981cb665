/* A source is all that the querier knows of where profiles live.
 *
 * - A snapshot is all that a source held at one moment. It falls into slices, each of which has
 *   symbols of its own. No profile is in two slices, so the slices' answers can simply be added.
 * - Snapshots and slices never change, and many threads may use one.
 * - Within a slice a stack is a number: a node of the slice's symbols. Stack 0 has no frames.
 * - Any call may fail with STATUS_STALE, which says that something the snapshot names is gone.
 *   The caller then starts over with a newer snapshot. No other status means that.
 *
 * An implementation puts the structs below first in its own. test/support/toy_source.c is a whole
 * one. */
#ifndef SOURCE_SOURCE_H
#define SOURCE_SOURCE_H
#include "pkg/base/cancel.h"
#include "pkg/model/selection.h"
#include "pkg/model/time_range.h"
#include "pkg/sys/cache.h"
#include "pkg/sys/pool.h"
#include "source/run.h"
#include "symdb/resolve.h"

/* Ascending times that cut all time into one more steps than they are. Each begins a step. */
struct time_cuts {
    const int64_t *at;
    size_t len;
};

uint32_t time_cuts_step(struct time_cuts cuts, int64_t time);
struct time_range time_cuts_range(struct time_cuts cuts, uint32_t step);

/* What is asked of a slice, and what it may use to answer. */
struct scan {
    /* The one for which it was listed, or one of fewer series. A slice keeps the range of time and
     * the service that it was listed with. */
    const struct selection *selection;
    struct pool *pool;           /* may be NULL */
    const struct cancel *cancel; /* may be NULL */
    struct time_cuts cuts;       /* for sums by cell */

    /* For the engine, which names native code from the library, if there is one. */
    struct library *library;
    int64_t began; /* the query, on clock_steady(); that bounds its wait for the library */
};

/* What a visitor is given lasts only for the call. A slice calls its visitor on the caller's
 * thread, and should do so after its reading, since visitors of several slices take turns. */
struct series_visitor {
    bool (*visit)(void *arg, struct labels labels, struct status *st);
    void *arg;
};

/* What one series got from one profile; with `by_span`, from one span of it. */
struct point {
    int64_t time, duration; /* nanoseconds */
    int64_t value;          /* above 0, unless `with_zeros` */
    struct hash128 profile; /* with `with_ids` */
    struct span span;       /* with `by_span` */
};

struct point_visitor {
    bool with_ids;
    bool by_span; /* samples without a span are left out */

    /* Some points of one series, in no set order. */
    bool (*visit)(void *arg, struct labels labels, const struct point *points, size_t count,
                  struct status *st);
    void *arg;

    bool with_zeros;    /* a profile of which nothing counts has a point too; not with `by_span` */
    struct str *tenant; /* may be NULL; the engine puts the slice's there before each visit */
};

struct run_visitor {
    /* Comes before a series' runs, and gives the longest gap that one of them may have. */
    bool (*begin)(void *arg, struct labels labels, int64_t *longest_gap, struct status *st);
    bool (*visit)(void *arg, const struct run *run, struct status *st);
    void *arg;
};

struct stack_sums {   /* {0} says that nothing was selected */
    int64_t *values;  /* one for each of the slice's stacks; the caller gives it to mem_free */
    int64_t total;    /* of those; 0 if it is not known */
    uint64_t entries; /* how many stored numbers were added up */

    /* If the caller sets `takes_few`, and there are few entries beside the stacks, a slice may list
     * them in place of `values`. Stacks may repeat, and their values add up modulo 2^64. */
    bool takes_few;
    VEC(struct stack_value) few;
};

/* Sums that are kept apart by series' labels. */
struct grouping {
    bool (*group_of)(void *arg, struct labels labels, uint32_t *group, struct status *st);
    /* Some values of one group, above 0 and in no set order. The fewer calls, the better. */
    bool (*visit)(void *arg, uint32_t group, const struct stack_value *values, size_t count,
                  struct status *st);
    void *arg;
};

/* Some values of one group in one step of the scan's cuts. Stacks may repeat among the parts. */
struct cell_part {
    uint32_t group, step;
    const uint64_t *stacks, *values;
    size_t count;
};

/* Unlike other visitors, `add` is called on several threads at once. */
struct cell_visitor {
    bool (*group_of)(void *arg, struct labels labels, uint32_t *group, struct status *st);
    void (*add)(void *arg, const struct cell_part *part);
    void *arg;
};

/* Symbols that stay as they are until the reference is released. That may hold up writers. */
struct symdb_ref {
    const struct symdb *db;
    void (*release)(void *holder); /* may be NULL */
    void *holder;
    bool is_used_once; /* the caller sets it if it keeps what it makes of them */
};

/* What a selection touches of a slice. */
struct slice_usage {
    uint64_t series, profiles, samples;
    uint64_t index_bytes, profile_bytes, symbol_bytes;
    uint64_t entries; /* that a sum reads, which rollups make fewer than the samples */
};

struct slice;

/* What will be asked of a slice beyond its series. */
enum slice_need {
    NEED_SERIES = 0,
    NEED_POINTS = 1 << 0,
    NEED_IDS = 1 << 1,     /* the points' */
    NEED_SPANS = 1 << 2,   /* points by span */
    NEED_SAMPLES = 1 << 3, /* points of only some stacks */
    NEED_SUM = 1 << 4,
    NEED_GROUP_SUMS = 1 << 5, /* or sums by cell */
    NEED_SYMBOLS = 1 << 6,    /* if any samples are read */
};

/* Slices of one list, in the order in which they will be read. A slice's own `prefetch` is given
 * only slices that have the same. */
struct prefetch {
    const struct slice *const *slices;
    size_t count; /* above 0 */
    const struct scan *scan;
    unsigned needs;
    /* May be NULL. It can change the needs of one slice, as to its sums and its symbols, and may
     * look at its series for that. Several threads call it. */
    bool (*refine)(void *arg, const struct slice *slice, unsigned *needs, struct status *st);
    void *arg;
};

struct slice_ops {
    /* Each selected series that has a profile in the range. The lists of IDs are not looked at. */
    bool (*series)(const struct slice *slice, const struct scan *scan,
                   const struct series_visitor *visitor, struct status *st);
    /* The value of each selected profile. Unless `counted_stacks` is NULL, it says for each stack
     * whether that counts. */
    bool (*points)(const struct slice *slice, const struct scan *scan, const bool *counted_stacks,
                   const struct point_visitor *visitor, struct status *st);
    /* What `points` with zeros would give, as the fewest runs, and faster. It needs NEED_POINTS.
     * The lists of IDs are not looked at. May be NULL. */
    bool (*runs)(const struct slice *slice, const struct scan *scan,
                 const struct run_visitor *visitor, struct status *st);
    /* The value of each stack, under the selection's weights. A total that overflows is
     * STATUS_OUT_OF_RANGE. */
    bool (*sum)(const struct slice *slice, const struct scan *scan, struct stack_sums *out,
                struct status *st);
    /* The same for each group, at a cost that does not grow with their number. It adds to *entries.
     * May be NULL, if the slice has only one series. */
    bool (*sum_groups)(const struct slice *slice, const struct scan *scan,
                       const struct grouping *grouping, uint64_t *entries, struct status *st);
    /* The same for each group and step, in parts that the visitor adds up, unchecked. Every
     * instance has the weight 0 or 1, and the selection names no spans or traces. May be NULL, if
     * the source does not keep profiles apart. */
    bool (*sum_cells)(const struct slice *slice, const struct scan *scan,
                      const struct cell_visitor *visitor, uint64_t *entries, struct status *st);
    /* They have at least the slice's stacks, and later ones may follow. */
    bool (*symbols)(const struct slice *slice, struct symdb_ref *out, struct status *st);

    /* Makes one plan for all the reads of as many of the slices as memory allows, and carries it
     * out. It sets how many, at least 1, and appends what keeps their bytes at hand, also after a
     * failure. Answers are the same without it, so it may be NULL. */
    bool (*prefetch)(const struct prefetch *request, size_t *covered, struct cache_pins *pins,
                     struct status *st);
    /* May be NULL, if the source cannot tell more than its points do. */
    bool (*usage)(const struct slice *slice, const struct scan *scan, struct slice_usage *out,
                  struct status *st);
    /* A name by which a peer can read the slice; NULL if only this process can. */
    void (*encode)(const struct slice *slice, struct buf *out);
};

/* Slices with one id have the same symbols, except that a later one may have more. */
struct slice_id {
    struct hash128 container; /* the block or head */
    uint64_t part;
};

/* In a slice's cache, keys of its id with this kind and the next 255 are the engine's. */
enum { SLICE_CACHE_KIND = 256 };

struct slice { /* it lasts as long as its snapshot and its list; all but the first may be 0 */
    const struct slice_ops *ops;
    uint32_t stack_count; /* every stack of the slice is below it; 0 says that it has all those of
                             its symbols */

    struct str tenant;
    struct str service; /* that of all its series, in a source that keeps services apart */
    struct slice_id id;
    struct cache *cache; /* for what the engine makes of the symbols */
    double samples;      /* about how many lie in the range; it tells what a sum will cost */
    bool is_recent;      /* it is not yet in long-term storage */

    /* With `knows_times`, those of its first and last profile. A slice that has a service and does
     * not know them has times within which they lie. */
    bool knows_times;
    struct time_range times;
};

struct slices { /* {0} is empty */
    VEC_OF(const struct slice *);
    struct arena arena;    /* for the source to put them in */
    struct snapshot *held; /* that a peer's slices are of, if the source needs one */
};

struct source {
    const struct source_ops *ops;
};

struct snapshot {
    struct source *source;
    int64_t generation; /* a snapshot of the same generation names the same objects */
};

struct source_ops {
    /* What others have written may be a moment behind, unless `latest`. */
    struct snapshot *(*snapshot)(struct source *source, bool latest, struct status *st);
    /* May be NULL. */
    void (*release)(struct snapshot *snapshot);
    /* Appends those that may have something of the selection, container by container. Only slices
     * of the selection's tenants are listed. */
    bool (*slices)(const struct snapshot *snapshot, const struct selection *selection,
                   struct slices *out, struct status *st);
    /* Appends the slices that a peer named, and borrows the names. It refuses a slice of a tenant
     * that is not the selection's. May be NULL, if no slice has a name. */
    bool (*decode)(struct source *source, const struct str *names, size_t count,
                   const struct selection *selection, struct slices *out, struct status *st);
};

/* Reads ahead for the first *covered of the slices, as their `prefetch` does if they have one. */
bool slices_prefetch(const struct prefetch *request, size_t *covered, struct cache_pins *pins,
                     struct status *st);

static inline uint32_t slice_stack_count(const struct slice *slice, size_t of_symbols) {
    return slice->stack_count ? slice->stack_count : (uint32_t)of_symbols;
}

/* For a `prefetch`: the most bytes that it should hold. Several queries can each hold so many, and
 * still leave the cache room for what they decode. */
size_t prefetch_window(const struct cache *cache);
/* Whether it should pass over this failure, and leave it to the read that needs those bytes. */
bool prefetch_forgives(const struct status *failure);

/* A reference that takes over the pin that keeps `db` in a cache, or `db` itself. */
struct symdb_ref symdb_ref_pinned(const struct symdb *db, struct cache_pin *pin);
struct symdb_ref symdb_ref_owned(struct symdb *db);

void snapshot_release(struct snapshot *snapshot); /* accepts NULL */
void slices_release(struct slices *slices);
void symdb_ref_release(struct symdb_ref *ref);
#endif
