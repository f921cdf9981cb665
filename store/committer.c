#include "store/committer.h"

#include "pkg/base/mem_claim.h"
#include "pkg/sys/metrics.h"
#include "pkg/sys/pool.h"

METRIC(groups, METRIC_HISTOGRAM, "fornax_store_log_write_duration_seconds",
       "Time taken to make a group of pushes durable.", NULL);
METRIC(retried_rows, METRIC_COUNTER, "fornax_store_retried_rows_total",
       "Rows that the head already had, and that count once.", NULL);

void committer_init(struct committer *committer, struct catalog *catalog, struct health *health,
                    bool keeps_interval) {
    *committer = (struct committer){.catalog = catalog,
                                    .health = health,
                                    .keeps_interval = keeps_interval,
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
}

/* NULL in memory, where there are no logs. */
static const struct headlog_ops *logs_of(const struct committer *committer) {
    return catalog_options(committer->catalog)->logs;
}

static bool write_group(const struct committer *committer, struct headlog *log,
                        const struct commit *commits, struct status *st) {
    struct head *head = log->head;
    struct head_runs runs = {0};
    bool ok = true;
    for (const struct commit *commit = commits; commit; commit = commit->next)
        for (size_t i = 0; ok && i < commit->runs.len; i++)
            ok = vec_push(&runs, commit->runs.at[i], st);
    size_t retries = 0;
    for (size_t i = 0; ok && i < runs.len; i++)
        retries += head_admit(&runs.at[i], head->visible + 1);

    int64_t began = clock_steady();
    if (ok && logs_of(committer))
        ok = logs_of(committer)->append(log, &runs, st);
    for (size_t i = 0; i < runs.len; i++)
        head_settle(&runs.at[i], ok);
    if (ok)
        head->visible++;
    vec_release(&runs);
    if (logs_of(committer))
        metric_observe(&groups, (double)(clock_steady() - began) / CLOCK_SECOND, NULL);
    metric_add(&retried_rows, ok ? (double)retries : 0, NULL);
    return ok;
}

/* Without the lock. A group of many pushes must not fail for what the tenant who writes it holds.
 * And a lone push that lacks memory says nothing of whether the server takes others. */
static bool write_for_all(const struct committer *committer, const struct commit *own,
                          const struct commit *commits, struct status *st) {
    struct mem_claim for_all = {.use = MEM_FOR_ALL}, *claim = mem_claim();
    mem_set_claim(own->is_alone ? claim : &for_all);
    bool ok = write_group(committer, own->log, commits, st);
    mem_set_claim(claim);
    if (ok || !own->is_alone || !claim || !claim->refused)
        health_note(committer->health, ok ? NULL : st);
    return ok;
}

/* Takes the commits for that log out of the queue, oldest first. */
static struct commit *take_commits(struct committer *committer, const struct headlog *log) {
    struct commit *taken = NULL;
    for (struct commit **link = &committer->queue, *commit; (commit = *link) != NULL;) {
        if (commit->log != log) {
            link = &commit->next;
            continue;
        }
        *link = commit->next;
        commit->next = taken;
        taken = commit;
    }
    return taken;
}

/* With the lock held, which it lets go of meanwhile, so that more pushes join the queue. */
static void keep_group_interval(struct committer *committer, struct commit *own) {
    if (committer->keeps_interval && logs_of(committer)->group_interval) {
        int64_t until = committer->last_group + logs_of(committer)->group_interval;
        while (clock_wait_until(&own->woken, &committer->lock, until))
            continue;
    }
    committer->last_group = clock_steady();
}

/* With the lock held, which it lets go of meanwhile. */
static void commit_group(struct committer *committer, struct commit *own) {
    struct headlog *log = own->log;
    committer->committing = true;
    keep_group_interval(committer, own);
    struct commit *commits = take_commits(committer, log);
    struct status outcome = {0};
    if (!catalog_lists_log(committer->catalog, log->head))
        log->closed = true; /* a restore leaves no END to stop it */
    if (log->closed) {
        status_set(&outcome, STATUS_ABORTED, "the log was closed");
    } else {
        pthread_mutex_unlock(&committer->lock);
        if (write_for_all(committer, own, commits, &outcome))
            outcome.code = STATUS_OK;
        pthread_mutex_lock(&committer->lock);
    }
    for (struct commit *commit = commits; commit; commit = commit->next) {
        commit->outcome = outcome;
        commit->log_is_closed = log->closed;
        commit->answered = true;
        pthread_cond_signal(&commit->woken);
    }
    committer->committing = false;
    struct commit *oldest = committer->queue; /* writes the next group; the rest sleep on */
    while (oldest && oldest->next)
        oldest = oldest->next;
    if (oldest)
        pthread_cond_signal(&oldest->woken);
}

bool committer_commit(struct committer *committer, struct commit *commit, struct status *st) {
    commit->woken = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pool_wait_begin();
    pthread_mutex_lock(&committer->lock);
    commit->next = committer->queue;
    committer->queue = commit;
    while (!commit->answered) {
        if (committer->committing)
            pthread_cond_wait(&commit->woken, &committer->lock);
        else
            commit_group(committer, commit);
    }
    pthread_mutex_unlock(&committer->lock);
    pool_wait_end();
    pthread_cond_destroy(&commit->woken);
    if (commit->outcome.code)
        *st = commit->outcome;
    return !commit->outcome.code;
}
