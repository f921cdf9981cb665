/* Some minutes of one rule, and its values in them.
 *
 * Minute n ends n intervals after 1970, and has the profiles that a point of SelectSeries at that
 * time has: those after the end of the minute before it, to the millisecond, up to its own end. */
#ifndef RULES_JOB_H
#define RULES_JOB_H
#include "querier/analysis/rules/rule.h"
#include "querier/engine/label_sets.h"
#include "querier/engine/read.h"

struct minutes { /* both included; there are none if first > last */
    int64_t first, last;
};

static inline bool minutes_have(struct minutes minutes, int64_t minute) {
    return minutes.first <= minute && minute <= minutes.last;
}

struct job_minute {
    uint64_t profiles; /* each counts once for every series that it has */
    size_t series;     /* counted up to one over the limit, and no further */
};

/* One group in one minute. */
struct job_cell {
    int64_t minute;
    uint32_t group;
    int64_t total, of_function; /* of all stacks, and of the rule's function; not for a level */
    double value;
};

struct job {
    /* What is asked. */
    const struct rule *rule;
    struct rule_selection selection;
    struct label_names group_by;
    struct minutes counted; /* whose profiles are counted */
    struct minutes open;    /* the latest of those: the ones whose values are wanted */
    bool wants_before;      /* and the series of the last closed minute */
    size_t most_minutes;    /* with data; both ranges are cut short to keep to it */
    size_t most_series;

    /* The answer. */
    VEC(struct job_minute) minutes; /* those of `counted` */
    struct label_sets groups;
    VEC(struct job_cell) cells; /* in the end, by minute and then group */
    struct numtab places;       /* until then, of each cell's minute and group */
};

/* Sets the first three members; the job is {0} before. Release it either way. */
bool job_init(struct job *job, const struct rule *rule, struct status *st);
void job_release(struct job *job);

/* Makes room for an answer, in place of any earlier one. */
bool job_begin(struct job *job, struct status *st);
bool job_finish(struct job *job, struct status *st);
void job_forget(struct job *job); /* frees the answer */

static inline struct job_minute *job_minute(const struct job *job, int64_t minute) {
    return &job->minutes.at[minute - job->counted.first];
}

static inline struct minutes minutes_join(struct minutes a, struct minutes b) {
    return (struct minutes){a.first < b.first ? a.first : b.first,
                            a.last > b.last ? a.last : b.last};
}

/* The minutes that get cells. */
static inline struct minutes job_valued(const struct job *job) {
    return (struct minutes){job->open.first - job->wants_before, job->open.last};
}

/* job_find_cell gives NULL if there is no such cell. job_add_cell makes it, and sets *out to NULL
 * if its minute has too many series. */
struct job_cell *job_find_cell(const struct job *job, int64_t minute, uint32_t group);
bool job_add_cell(struct job *job, int64_t minute, uint32_t group, struct job_cell **out,
                  struct status *st);

struct job_cells {
    const struct job_cell *at;
    size_t len;
};

/* Those of one minute, once the job is finished. */
struct job_cells job_cells_of(const struct job *job, int64_t minute);

/* Jobs of one tenant and one profile type, which are read together. */
enum { BATCH_MAX_JOBS = 32 };

struct batch {
    struct str tenant;
    int64_t interval; /* milliseconds */
    struct job *jobs[BATCH_MAX_JOBS];
    size_t count;
};

/* The first nanosecond of a minute, and the minute of a nanosecond. */
int64_t batch_start_of(const struct batch *batch, int64_t minute);
int64_t batch_minute_of(const struct batch *batch, int64_t time);

/* From the first to the last of those that get cells in any of its jobs. */
struct minutes batch_valued(const struct batch *batch);

/* A selection of all that the batch's jobs have in those minutes, and perhaps more. It borrows
 * *selector, whose vector is the caller's to release either way. */
bool batch_select(const struct batch *batch, struct minutes minutes, struct selector *selector,
                  struct selection *out, struct status *st);
#endif
