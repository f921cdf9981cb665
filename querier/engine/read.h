/* Reading a source: one snapshot for a whole request, and its slices side by side. Answers are
 * whole and exact, and do not depend on how the data lies in slices, threads or pods. */
#ifndef ENGINE_READ_H
#define ENGINE_READ_H
#include "querier/cluster/question.h"
#include "source/source.h"

/* What lasts as long as the process. Everything is borrowed. */
struct querier {
    struct source *source;
    struct pool *pool;       /* may be NULL */
    struct peers *peers;     /* NULL on one machine */
    struct library *library; /* of names for native code; may be NULL */
    bool evaluates_rules;    /* the feature flags tell clients of it */
};

/* One request's view of the source: all its reads see the same data. */
struct reader {
    const struct querier *querier;
    const struct cancel *cancel;
    const struct snapshot *snapshot;
    const struct reader *baseline; /* for a baseline that lies in another source; usually NULL */
    int64_t began;                 /* on clock_steady() */
};

static inline const struct reader *reader_of_baseline(const struct reader *reader) {
    return reader->baseline ? reader->baseline : reader;
}

static inline struct scan reader_scan(const struct reader *reader,
                                      const struct selection *selection) {
    return (struct scan){selection, reader->querier->pool, .cancel = reader->cancel,
                         .library = reader->querier->library, .began = reader->began};
}

/* Calls `run` with a reader. If that fails with STATUS_STALE, it calls it again with a newer one,
 * so `run` must be able to start over. It never fails with that status itself. `cancel` may be
 * NULL, and is the thread's current one meanwhile. */
bool read_run(const struct querier *querier, const struct cancel *cancel,
              bool (*run)(void *arg, const struct reader *reader, struct status *st), void *arg,
              struct status *st);

/* Release them either way. */
bool read_slices(const struct reader *reader, const struct selection *selection, struct slices *out,
                 struct status *st);

/* Whether the scan selects any of the slice's series, and so whether it is worth naming. */
bool read_has_series(const struct slice *slice, const struct scan *scan, bool *any,
                     struct status *st);

/* Something to do with each of some slices. */
struct slice_work {
    bool (*run)(void *arg, const struct slice *slice, unsigned lane, struct status *st);
    void *arg;
    struct pool *pool; /* on whose threads; with NULL, the slices are taken in order */
    unsigned needs;    /* this and the next are as in a `struct prefetch` */
    bool (*refine)(void *arg, const struct slice *slice, unsigned *needs, struct status *st);
    const enum tree_detail *naming; /* if the symbols are needed only to make such names */
};

/* Runs the work on each of the slices, and has the source read ahead of it. */
bool read_through_slices(const struct slice *const *slices, size_t count, const struct scan *scan,
                         const struct slice_work *work, struct status *st);

/* The same for all slices of the selection. */
bool read_each_slice(const struct reader *reader, const struct selection *selection,
                     const struct slice_work *work, struct status *st);

/* For a caller that will read a selection in many small queries. It has the source fetch as much of
 * the whole as it can hold, with the symbols that names of that detail need. Release the pins
 * either way. */
bool read_ahead(const struct reader *reader, const struct selection *selection, unsigned needs,
                enum tree_detail detail, struct cache_pins *pins, struct status *st);

/* The visitors below are called one at a time, in no set order, and may meet a series more than
 * once. A large reading is shared among the peers. */

/* Each series that has a profile in the range. The lists of IDs are not looked at. */
bool read_series(const struct reader *reader, const struct selection *selection,
                 struct series_visitor visitor, struct status *st);

/* The value of each profile. Unless `view` is NULL, only the stacks that it keeps count. */
bool read_points(const struct reader *reader, const struct selection *selection,
                 const struct view *view, struct point_visitor visitor, struct status *st);

/* The same two, for a visitor that does not look at everything. */
bool read_series_omitting(const struct reader *reader, const struct selection *selection,
                          struct omissions omissions, struct series_visitor visitor,
                          struct status *st);
bool read_points_omitting(const struct reader *reader, const struct selection *selection,
                          const struct view *view, struct omissions omissions,
                          struct point_visitor visitor, struct status *st);

/* The record of a visit of those slices on this machine, for the peer that sent the question. */
bool read_for_peer(const struct slices *slices, const struct scan *scan, struct str question,
                   struct buf *out, struct status *st);
#endif
