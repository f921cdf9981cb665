#include "ingest/import/import.h"

#include "ingest/import/compare.h"
#include "ingest/import/copy.h"
#include "pkg/base/size.h"
#include "source/pyroscope/pyroscope.h"

enum {
    BYTES_PER_LANE = 96 << 20,
    MOST_UNMERGED = 1 << 28, /* samples; some tens of blocks, which every commit lists */
    MOST_ROUNDS = 4,
};

struct import {
    struct import_job job;
    struct import_plan plan;
    struct comparison comparison;
};

static void note_unfinished(const struct import_job *job) {
    struct pyroscope_contents contents = pyroscope_contents(job->snapshot);
    for (size_t i = 0; i < contents.unfinished_count; i++) {
        struct status words;
        status_set(&words, STATUS_OK, "%.*s is half-written, and is passed over",
                   STR_ARG(contents.unfinished[i]));
        job->options.note(job->options.arg, words.message);
    }
}

static bool open_job(struct import_job *job, const struct import_options *options,
                     struct status *st) {
    size_t fitting = mem_limit() ? mem_limit() / BYTES_PER_LANE : SIZE_MAX;
    *job = (struct import_job){*options,
                               .lanes = (unsigned)size_max(size_min(options->threads, fitting), 1),
                               .lock = PTHREAD_MUTEX_INITIALIZER};
    if (job->options.times.min < 0) /* neither store has such times */
        job->options.times.min = 0;
    job->pool = pool_new(job->lanes, st);
    job->snapshot = job->pool ? options->from->ops->snapshot(options->from, false, st) : NULL;
    if (job->snapshot)
        note_unfinished(job);
    return job->snapshot != NULL;
}

struct import *import_open(const struct import_options *options, struct status *st) {
    struct import *import = mem_new(struct import, st);
    if (import && open_job(&import->job, options, st) &&
        import_plan_make(&import->plan, &import->job, st))
        return import;
    import_close(import);
    return NULL;
}

void import_close(struct import *import) {
    if (!import)
        return;
    comparison_release(&import->comparison);
    import_plan_release(&import->plan);
    snapshot_release(import->job.snapshot);
    pool_free(import->job.pool);
    strtab_release(&import->job.faults);
    strtab_release(&import->job.types);
    mem_free(import);
}

const struct import_plan *import_plan_of(const struct import *import) {
    return &import->plan;
}

static bool copy_day(struct import *import, const struct import_day *day, struct status *st) {
    struct import_job *job = &import->job;
    if (job->unmerged >= MOST_UNMERGED) {
        if (!store_seal_own(job->store, st) || !store_compact(job->store, false, NULL, st))
            return false;
        job->unmerged = 0;
    }
    return import_copy_day(job, day, st);
}

static bool compare_day(struct import *import, const struct import_day *day, struct status *st) {
    return comparison_add_day(&import->comparison, &import->job, day, st);
}

static bool each_day(struct import *import, const char *title,
                     bool (*step)(struct import *, const struct import_day *, struct status *),
                     struct status *st) {
    struct import_job *job = &import->job;
    job->progress = job->options.begin(job->options.arg, title);
    job->work = import->plan.work;
    double done = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < import->plan.days.len; i++) {
        unsigned tries = 0;
        job->is_last_try = false;
        do {
            job->done = done;
            import_advance(job, 0);
            ok = step(import, &import->plan.days.at[i], st);
        } while (!ok && import_recover(job, &tries, st));
        done += import->plan.days.at[i].work;
    }
    return ok;
}

/* Every log is sealed, since a run that was killed has left one. */
static bool settle(struct import_job *job, struct status *st) {
    job->unmerged = 0;
    return store_seal(job->store, st) &&
           store_compact(job->store, true, job->options.begin(job->options.arg, "merging"), st) &&
           store_tidy(job->store, st);
}

/* What reached a running Pyroscope after its day was copied is missing, and takes another round. */
bool import_run(struct import *import, struct store *store, struct import_outcome *out,
                struct status *st) {
    struct import_job *job = &import->job;
    struct comparison *comparison = &import->comparison;
    job->store = store;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        job->has_moved = false;
        comparison_release(comparison);
        if (!each_day(import, "importing", copy_day, st) || !settle(job, st) ||
            !each_day(import, "comparing", compare_day, st))
            return false;
        if (!job->has_moved || !comparison->all.missing)
            break;
    }
    *out = (struct import_outcome){job->written, job->faults.len, comparison->lines.at,
                                   comparison->lines.len, comparison->all};
    return true;
}
