#include "ingest/scrape/instance.h"

#include <inttypes.h>
#include <stdio.h>

#include "ingest/claim.h"
#include "ingest/scrape/round.h"
#include "pkg/base/clock.h"
#include "pkg/sys/thread.h"

enum {
    LONGEST_CPU_SECONDS = 30,    /* a profile is stored at one time, and lost on a stop */
    INSTANCE_MEMORY = 256 << 10, /* the stacks, and what curl holds */
};

static atomic_size_t instance_count;

struct worker {
    struct fetcher *fetcher;
    pthread_t thread;
    bool is_started;
};

struct instance {
    struct endpoint endpoint;
    struct rounds rounds;
    struct worker for_rounds, for_cpu;
    int64_t first_round; /* on the steady clock */
    atomic_int running;  /* threads */

    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    bool is_stopping, holds;
};

/* Gives false once it is to stop. */
static bool wait_until(struct instance *instance, int64_t time) {
    pthread_mutex_lock(&instance->lock);
    while (!instance->is_stopping &&
           clock_wait_until(&instance->has_changed, &instance->lock, time))
        continue;
    bool goes_on = !instance->is_stopping;
    pthread_mutex_unlock(&instance->lock);
    return goes_on;
}

static bool wait_for_lease(struct instance *instance) {
    pthread_mutex_lock(&instance->lock);
    while (!instance->is_stopping && !instance->holds)
        pthread_cond_wait(&instance->has_changed, &instance->lock);
    bool goes_on = !instance->is_stopping;
    pthread_mutex_unlock(&instance->lock);
    return goes_on;
}

static void tell_lease(struct instance *instance) {
    pthread_mutex_lock(&instance->lock);
    instance->holds = instance->rounds.holds;
    pthread_cond_broadcast(&instance->has_changed);
    pthread_mutex_unlock(&instance->lock);
}

static void *run_rounds(void *arg) {
    struct instance *instance = arg;
    int64_t interval = instance->endpoint.options->interval;
    for (int64_t next = instance->first_round; wait_until(instance, next);) {
        rounds_run(&instance->rounds);
        tell_lease(instance);
        shelf_tidy(instance->rounds.shelf);
        next += ((clock_steady() - next) / interval + 1) * interval;
    }
    rounds_end(&instance->rounds);
    instance->running--;
    return NULL;
}

static void scrape_cpu(struct instance *instance, int64_t seconds) {
    struct endpoint *endpoint = &instance->endpoint;
    int64_t start = clock_unix();
    int64_t deadline = clock_steady() + seconds * CLOCK_SECOND + endpoint->options->timeout;
    char parameter[32];
    (void)snprintf(parameter, sizeof parameter, "seconds=%" PRId64, seconds);
    struct buf body = {0};
    struct ingest_claim claim;
    struct status st;
    ingest_claim_begin(&claim, endpoint->target->tenant, 0);
    bool ok = endpoint_admit(endpoint, &st) &&
              endpoint_fetch(endpoint, instance->for_cpu.fetcher, KIND_CPU, parameter, deadline,
                             &body, &st) &&
              endpoint_store(endpoint, KIND_CPU, buf_view(&body), start, &st);
    buf_release(&body);
    ingest_claim_end(&claim);
    vitals_note(&endpoint->vitals, KIND_CPU, ok ? NULL : &st);
}

static void *run_cpu(void *arg) {
    struct instance *instance = arg;
    int64_t seconds = instance->endpoint.options->interval / CLOCK_SECOND;
    seconds = seconds < 1 ? 1 : seconds > LONGEST_CPU_SECONDS ? LONGEST_CPU_SECONDS : seconds;
    for (int64_t next = 0; wait_until(instance, next) && wait_for_lease(instance);) {
        next = clock_steady() + seconds * CLOCK_SECOND;
        scrape_cpu(instance, seconds);
    }
    instance->running--;
    return NULL;
}

static bool start_worker(struct instance *instance, struct worker *worker, const char *name,
                         void *(*run)(void *), struct status *st) {
    instance->running++;
    worker->is_started = thread_start(&worker->thread, name, run, instance, st);
    return worker->is_started;
}

static bool start_workers(struct instance *instance, struct shelf *shelf, struct status *st) {
    struct endpoint *endpoint = &instance->endpoint;
    if (!(instance->for_rounds.fetcher = endpoint_new_fetcher(endpoint, st)))
        return false;
    rounds_init(&instance->rounds, endpoint, shelf, instance->for_rounds.fetcher);
    if (endpoint->options->wanted[KIND_CPU] &&
        !((instance->for_cpu.fetcher = endpoint_new_fetcher(endpoint, st)) &&
          start_worker(instance, &instance->for_cpu, "scrape cpu", run_cpu, st)))
        return false;
    return start_worker(instance, &instance->for_rounds, "scrape", run_rounds, st);
}

/* The instances together may have a quarter of the memory limit, as they would otherwise starve
 * pushes and queries. */
static bool count_instance(struct status *st) {
    size_t most = mem_limit() ? mem_limit() / 4 / INSTANCE_MEMORY : SIZE_MAX;
    if (atomic_fetch_add(&instance_count, 1) >= most)
        status_set(st, STATUS_RESOURCE_EXHAUSTED,
                   "there are more than the %zu instances that --memory-limit allows", most);
    else if (mem_charge(INSTANCE_MEMORY, st))
        return true;
    instance_count--;
    return false;
}

static void uncount_instance(void) {
    mem_discharge(INSTANCE_MEMORY);
    instance_count--;
}

struct instance *instance_start(const struct scrape_options *options, struct shelf *shelf,
                                const struct target *target, const char *address, int64_t delay,
                                struct status *st) {
    if (!count_instance(st))
        return NULL;
    struct instance *instance = mem_new(struct instance, st);
    if (!instance) {
        uncount_instance();
        return NULL;
    }
    *instance = (struct instance){.first_round = clock_steady() + delay,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .has_changed = PTHREAD_COND_INITIALIZER};
    if (endpoint_init(&instance->endpoint, options, target, address, st) &&
        start_workers(instance, shelf, st))
        return instance;
    instance_free(instance);
    return NULL;
}

const char *instance_address(const struct instance *instance) {
    return instance->endpoint.address;
}

void instance_stop(struct instance *instance) {
    pthread_mutex_lock(&instance->lock);
    instance->is_stopping = true;
    pthread_cond_broadcast(&instance->has_changed);
    pthread_mutex_unlock(&instance->lock);
    if (instance->for_rounds.fetcher)
        fetcher_interrupt(instance->for_rounds.fetcher);
    if (instance->for_cpu.fetcher)
        fetcher_interrupt(instance->for_cpu.fetcher);
}

bool instance_has_ended(struct instance *instance) {
    return !instance->running;
}

static void end_worker(struct worker *worker) {
    if (worker->is_started)
        pthread_join(worker->thread, NULL);
    fetcher_free(worker->fetcher);
}

void instance_free(struct instance *instance) {
    instance_stop(instance);
    end_worker(&instance->for_rounds);
    end_worker(&instance->for_cpu);
    endpoint_release(&instance->endpoint);
    mem_free(instance);
    uncount_instance();
}
