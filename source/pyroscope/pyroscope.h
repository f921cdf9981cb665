/* A bucket that Pyroscope wrote or is writing, in storage v2 or v1, as a source. Nothing is ever
 * written there. docs/migrating.md says what is read, and what counts as live. Any thread. */
#ifndef PYROSCOPE_PYROSCOPE_H
#define PYROSCOPE_PYROSCOPE_H
#include "pkg/bucket/bucket.h"
#include "source/source.h"

struct pyroscope_options {
    struct bucket *bucket; /* borrowed */
    struct cache *cache;   /* borrowed */
    /* A thread of its own keeps up with the bucket. Without it, the bucket is listed for the first
     * snapshot, and again only for one that asks for the latest. */
    bool follows;
    const char *sole_tenant; /* if no other can be asked for, the log tells of one; may be NULL */
};

struct pyroscope;

struct pyroscope *pyroscope_open(const struct pyroscope_options *options, struct status *st);
void pyroscope_close(struct pyroscope *pyroscope); /* accepts NULL */

/* Whether the bucket has been listed, and still can be. Cheap enough for a probe. */
bool pyroscope_ready(struct pyroscope *pyroscope, struct status *st);

/* It lasts as long as `pyroscope`. Each of its slices has a tenant, a service and times. */
struct source *pyroscope_source(struct pyroscope *pyroscope);

/* What a snapshot of that source holds. It lasts as long as the snapshot. */
struct pyroscope_contents {
    const struct str *tenants; /* ascending */
    size_t tenant_count;
    const struct str *unfinished; /* the keys of objects that are passed over as half-written */
    size_t unfinished_count;
};

struct pyroscope_contents pyroscope_contents(const struct snapshot *snapshot);

/* A key that is equal for a series of the bucket and for the series that the same profiles get in a
 * store. */
bool pyroscope_series_key(struct labels labels, struct buf *scratch, struct hash128 *out,
                          struct status *st);

/* One stored row, with all its samples. It lasts for the call. */
struct pyroscope_row {
    struct labels labels;
    int64_t time, duration;
    struct hash128 id; /* which all rows of one push to one service share */
    size_t count;
    const uint32_t *stacks;   /* of the slice's symbols, in no set order; they may repeat */
    const int64_t *values;    /* none is negative, and their sum fits */
    const struct span *spans; /* one for each sample, or NULL if no sample has any */
};

struct pyroscope_row_visitor {
    /* May be NULL. It is asked of every row first, without the samples, in the same order. Only the
     * samples of the rows that it wants are read. */
    bool (*wants)(void *arg, const struct pyroscope_row *row, bool *wanted, struct status *st);
    bool (*visit)(void *arg, const struct pyroscope_row *row, struct status *st);
    void *arg;
};

/* The selected rows of one of that source's slices, series by series and on this thread. They are
 * those for which `points` with zeros has a point. Span and trace IDs are not looked at. */
bool pyroscope_rows(const struct slice *slice, const struct scan *scan,
                    const struct pyroscope_row_visitor *visitor, struct status *st);
#endif
