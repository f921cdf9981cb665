/* One thread lists the bucket in rounds, and publishes the holdings after each. A query takes the
 * last ones if they are fresh, and otherwise waits for the next round. */
#include "source/pyroscope/pyroscope.h"

#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"
#include "pkg/sys/thread.h"
#include "source/pyroscope/catalog/portions.h"
#include "source/pyroscope/catalog/tracker.h"

METRIC(rounds, METRIC_COUNTER, "fornax_pyroscope_listings_total",
       "Looks at what is new in Pyroscope's bucket.", "code");

#define FRESH (3 * CLOCK_SECOND)
#define BUSY_PACE CLOCK_SECOND /* between rounds, for BUSY_FOR after a query */
#define BUSY_FOR CLOCK_MINUTE
#define IDLE_PACE (15 * CLOCK_SECOND)

#define NEVER (INT64_MIN / 2)

struct pyroscope {
    struct source source;
    struct origin origin;
    bool follows;
    pthread_t thread;
    struct cancel closing;
    struct tracker tracker;  /* the thread's, as is the next */
    const char *sole_tenant; /* until another has been told of */

    pthread_mutex_t lock;
    pthread_cond_t wanted, ended;
    struct holdings *holdings;
    /* When each of these began, on the steady clock: the last round, the last that succeeded, the
     * last that listed the whole bucket, the last that failed, and the last query. */
    int64_t tried, listed, listed_whole, failed, asked;
    struct status failure;
    bool wants_round, wants_whole;
};

static bool run_round(struct pyroscope *p, bool whole, struct holdings **out, struct status *st) {
    struct tracker *tracker = &p->tracker;
    if (!tracker_update(tracker, whole, st))
        return false;
    if (p->holdings && !tracker->has_changed)
        return true;
    *out = holdings_new(&tracker->objects, (struct snapshot){&p->source, tracker->generation}, st);
    tracker->has_changed = !*out;
    return *out != NULL;
}

static void tell_of_tenants(struct pyroscope *p, const struct holdings *holdings) {
    for (size_t i = 0; holdings && p->sole_tenant && i < holdings->tenants.len; i++) {
        if (str_is(holdings->tenants.at[i], p->sole_tenant))
            continue;
        log_warn("Pyroscope's bucket has tenants that can be asked for only with --multi-tenant",
                 LOG_STR("tenant", holdings->tenants.at[i]));
        p->sole_tenant = NULL;
    }
}

static void tell_outcome(const struct pyroscope *p, const struct status *failure) {
    const char *bucket = bucket_name(p->origin.bucket);
    metric_add(&rounds, 1, METRIC_LABELS(str_from(status_code_name(failure->code))));
    if (!p->follows || p->closing.raised)
        return;
    if (failure->code && p->failed <= p->listed)
        log_warn("cannot follow Pyroscope's bucket", LOG_TEXT("error", failure->message));
    else if (!failure->code && (p->failed > p->listed || p->listed == NEVER))
        log_info("following Pyroscope's bucket", LOG_TEXT("bucket", bucket),
                 LOG_NUMBER("objects", p->tracker.objects.len),
                 LOG_NUMBER("took_ms", (clock_steady() - p->tried) / CLOCK_MILLISECOND));
}

/* With the lock held, which it lets go of meanwhile. */
static void take_round(struct pyroscope *p) {
    p->tried = clock_steady();
    bool whole = p->wants_whole;
    p->wants_round = p->wants_whole = false;
    pthread_mutex_unlock(&p->lock);
    struct holdings *holdings = NULL;
    struct status failure;
    if (run_round(p, whole, &holdings, &failure))
        failure.code = STATUS_OK;
    if (failure.code == STATUS_RESOURCE_EXHAUSTED)
        status_prefix(&failure, "keeping track of Pyroscope's bucket, at %zu objects",
                      p->tracker.objects.len);
    tell_of_tenants(p, holdings);
    tell_outcome(p, &failure);
    pthread_mutex_lock(&p->lock);
    if (failure.code) {
        p->failure = failure;
        p->failed = p->tried;
    } else {
        p->listed = p->tried;
        p->listed_whole = whole ? p->tried : p->listed_whole;
    }
    if (holdings) {
        holdings_release(p->holdings);
        p->holdings = holdings;
    }
    pthread_cond_broadcast(&p->ended);
}

static void *follow(void *arg) {
    struct pyroscope *p = arg;
    (void)cancel_set_current(&p->closing);
    pthread_mutex_lock(&p->lock);
    while (!p->closing.raised) {
        int64_t now = clock_steady();
        int64_t due = p->tried + (now - p->asked < BUSY_FOR ? BUSY_PACE : IDLE_PACE);
        if (p->wants_round || (p->follows && now >= due))
            take_round(p);
        else if (p->follows)
            (void)clock_wait_until(&p->wanted, &p->lock, due);
        else
            pthread_cond_wait(&p->wanted, &p->lock);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

/* With the lock held. A round that is under way may be recent enough. */
static bool await_round(struct pyroscope *p, int64_t since, bool whole, struct status *st) {
    while (!p->holdings || (whole ? p->listed_whole : p->listed) < since) {
        if (p->failed >= since && p->failed > p->listed) {
            *st = p->failure;
            return false;
        }
        if (whole || p->tried < since) {
            p->wants_round = true;
            p->wants_whole |= whole;
            pthread_cond_signal(&p->wanted);
        }
        pool_wait_begin();
        bool ok = cancel_wait(&p->ended, &p->lock, st);
        pool_wait_end();
        if (!ok)
            return false;
    }
    return true;
}

static struct holdings *take_holdings(struct pyroscope *p, int64_t age, bool whole,
                                      struct status *st) {
    struct holdings *holdings = NULL;
    pthread_mutex_lock(&p->lock);
    int64_t now = clock_steady();
    if (now - p->asked >= BUSY_FOR)
        pthread_cond_signal(&p->wanted);
    p->asked = now;
    if ((p->holdings && !p->follows && age) || await_round(p, now - age, whole, st))
        holdings = holdings_hold(p->holdings);
    pthread_mutex_unlock(&p->lock);
    return holdings;
}

static struct snapshot *take(struct source *source, bool latest, struct status *st) {
    struct holdings *holdings =
        take_holdings((struct pyroscope *)source, latest ? 0 : FRESH, latest, st);
    return holdings ? &holdings->snapshot : NULL;
}

static void release(struct snapshot *snapshot) {
    holdings_release((struct holdings *)snapshot);
}

/* The peer that asks may have listed the bucket a moment later than we. */
static bool decode(struct source *source, const struct str *names, size_t count,
                   const struct selection *selection, struct slices *out, struct status *st) {
    size_t before = out->len;
    for (int attempt = 0; attempt < 3; attempt++) {
        struct holdings *holdings = take_holdings((struct pyroscope *)source,
                                                  attempt ? 0 : IDLE_PACE * 2, attempt == 2, st);
        if (!holdings)
            return false;
        out->len = before;
        snapshot_release(out->held);
        out->held = &holdings->snapshot;
        if (portions_decode(holdings, names, count, selection, out, st))
            return true;
        if (st->code != STATUS_STALE)
            break;
    }
    return false;
}

struct pyroscope *pyroscope_open(const struct pyroscope_options *options, struct status *st) {
    static const struct source_ops ops = {take, release, portions_list, decode};
    struct pyroscope *p = mem_new(struct pyroscope, st);
    if (!p)
        return NULL;
    *p = (struct pyroscope){{&ops},
                            {options->bucket, options->cache},
                            options->follows,
                            .tracker = {&p->origin, .watch.bucket = options->bucket},
                            .sole_tenant = options->sole_tenant,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .wanted = PTHREAD_COND_INITIALIZER,
                            .ended = PTHREAD_COND_INITIALIZER,
                            .tried = NEVER,
                            .listed = NEVER,
                            .listed_whole = NEVER,
                            .failed = NEVER,
                            .asked = clock_steady()};
    if (thread_start(&p->thread, "pyroscope", follow, p, st))
        return p;
    mem_free(p);
    return NULL;
}

void pyroscope_close(struct pyroscope *p) {
    if (!p)
        return;
    pthread_mutex_lock(&p->lock);
    cancel_raise(&p->closing);
    pthread_cond_signal(&p->wanted);
    pthread_mutex_unlock(&p->lock);
    pthread_join(p->thread, NULL);
    holdings_release(p->holdings);
    tracker_release(&p->tracker);
    mem_free(p);
}

bool pyroscope_ready(struct pyroscope *p, struct status *st) {
    pthread_mutex_lock(&p->lock);
    bool is_ready = p->holdings && (p->listed > p->failed || p->failed - p->listed < FRESH);
    if (!is_ready)
        status_set(st, STATUS_UNAVAILABLE, "%s",
                   p->failed > NEVER ? p->failure.message : "Pyroscope's bucket is being listed");
    pthread_mutex_unlock(&p->lock);
    return is_ready;
}

struct source *pyroscope_source(struct pyroscope *pyroscope) {
    return &pyroscope->source;
}

struct pyroscope_contents pyroscope_contents(const struct snapshot *snapshot) {
    const struct holdings *h = (const struct holdings *)snapshot;
    return (struct pyroscope_contents){h->tenants.at, h->tenants.len, h->unfinished.at,
                                       h->unfinished.len};
}
