/* Decides which calls run. Each lane has its own slots and queue, so that queries cannot starve
 * writes or probes, and pods that wait for each other cannot deadlock. Within a lane, a free slot
 * goes to the tenant that holds the fewest. Any thread. */
#ifndef RPC_DISPATCH_SCHEDULER_H
#define RPC_DISPATCH_SCHEDULER_H
#include <sys/queue.h>

#include "pkg/base/cancel.h"
#include "pkg/base/str.h"
#include "pkg/sys/pool.h"

enum lane_id { LANE_QUERY, LANE_PEER, LANE_WRITE, LANE_OTHER, LANE_ADMIN, LANE_COUNT };

/* Embedded in the caller's struct, and left alone from submission until `finish`. */
struct job {
    enum lane_id lane;
    struct str tenant; /* at most TENANT_MAX_LENGTH bytes */
    const struct cancel *cancel;
    unsigned most_threads; /* for its tenant's jobs in the lane and their helpers; 0 is any */
    bool is_put_off;       /* `run` may set it, for what scheduler_put_off does */
    void (*run)(struct job *job);
    /* Called once, on any thread: after `run` with NULL, or in its place with the reason. */
    void (*finish)(struct job *job, const struct status *refusal);
    /* Private. */
    struct pool_task task;
    struct share *share;
    size_t held;
    int64_t due;
    TAILQ_ENTRY(job) link;
};

struct scheduler;

/* Queries and peers' calls run on `pool`. With `many_tenants`, none gets all of a lane's slots. */
struct scheduler *scheduler_new(struct pool *pool, size_t max_queued, bool many_tenants,
                                struct status *st);

/* Notes that a job, which needs only its lane and tenant for this, now holds `bytes` of a request
 * or a reply. With `many_tenants`, it is STATUS_RESOURCE_EXHAUSTED to grow while the tenant's other
 * jobs in the lane hold more than their part of the memory limit. A job must be back at 0, which
 * cannot fail, before it is freed. Not between submission and `finish`. */
bool scheduler_hold(struct scheduler *scheduler, struct job *job, size_t bytes, struct status *st);

/* A full queue sheds the newest job of the tenant with the most, as STATUS_RESOURCE_EXHAUSTED. */
void scheduler_submit(struct scheduler *scheduler, struct job *job);

/* In place of submitting: finishes the job in a second or two, as if it had run. That slows a
 * client that sends again as soon as it is answered. The job holds no slot meanwhile. If too many
 * are waiting like this, it is finished at once. */
void scheduler_put_off(struct scheduler *scheduler, struct job *job);

/* Finishes the waiting jobs that are cancelled or past their deadline, and those put off until now.
 */
void scheduler_sweep(struct scheduler *scheduler);
int64_t scheduler_next_sweep(struct scheduler *scheduler, int64_t latest); /* on the steady clock */

/* Sets the gauges of running and waiting jobs. */
void scheduler_report(struct scheduler *scheduler);

/* Returns when every `finish` has. */
void scheduler_wait(struct scheduler *scheduler);
void scheduler_free(struct scheduler *scheduler); /* waits first; accepts NULL */
#endif
