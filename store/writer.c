/* Pushes, and their group commit. A push stages its rows and joins a queue. Whichever finds nobody
 * committing writes one group for all that wait, so one sync serves as many pushes as arrive during
 * the sync before it. */
#include "pkg/sys/metrics.h"
#include "store/head/log.h"
#include "store/internal.h"

METRIC(groups, METRIC_HISTOGRAM, "fornax_store_log_write_duration_seconds",
       "Time taken to make a group of pushes durable.", NULL);
METRIC(retried_rows, METRIC_COUNTER, "fornax_store_retried_rows_total",
       "Rows that the head already had, and that count once.", NULL);

enum { MOST_FENCES = 3, UNSEALED_HEADS = 3 };

#define SHARED_GROUP_INTERVAL (CLOCK_SECOND / 4) /* each group is a request that is paid for */
#define SEAL_PATIENCE (5 * CLOCK_SECOND)

struct push {
    struct head *head;
    struct head_runs runs;
    bool answered;
    struct status outcome;
    struct push *next;
};

/* With the writer's lock held. */
static void close_head(struct store *store, struct head *head) {
    head->closed = true;
    if (store->active == head) {
        store->active = NULL;
        head_release(head);
    }
}

void writer_close_head(struct store *store, int64_t created_before) {
    pthread_mutex_lock(&store->writer_lock);
    if (store->active && store->active->created < created_before) {
        struct head *head = head_retain(store->active);
        close_head(store, head);
        while (head->pushes)
            pthread_cond_wait(&store->writer_changed, &store->writer_lock);
        head_release(head);
    }
    pthread_mutex_unlock(&store->writer_lock);
}

bool writer_is_done_with(struct store *store, const struct head *head) {
    pthread_mutex_lock(&store->writer_lock);
    bool done = head->closed && !head->pushes;
    pthread_mutex_unlock(&store->writer_lock);
    return done;
}

static size_t unsealed_size(struct store *store) {
    struct catalog *catalog = catalog_acquire(store);
    size_t size = 0;
    for (size_t i = 0; i < catalog->manifest.logs.len; i++)
        size += catalog->heads[i]->own ? catalog->heads[i]->size : 0;
    catalog_release(store, catalog);
    return size;
}

/* Holds pushes back while sealing is behind, which is what bounds the memory of heads. */
static bool wait_for_sealing(struct store *store, struct status *st) {
    int64_t deadline = clock_steady() + SEAL_PATIENCE;
    while (!store->options.manual &&
           unsealed_size(store) / UNSEALED_HEADS >= store->options.head_size) {
        if (clock_steady() >= deadline)
            return status_fail(st, STATUS_UNAVAILABLE,
                               "earlier profiles are still waiting to be written as blocks");
        clock_sleep(5 * CLOCK_MILLISECOND);
    }
    return true;
}

static void set_entering(struct store *store, struct head *head) {
    pthread_mutex_lock(&store->lock);
    store->entering = head;
    pthread_mutex_unlock(&store->lock);
}

/* Without the writer's lock. */
static bool enter_manifest(struct store *store, struct head *head, struct status *st) {
    struct bucket *bucket = store->options.bucket;
    if (bucket && !wait_for_sealing(store, st))
        return false;
    if (bucket && !headlog_create(bucket, head, st)) {
        trash_log(store, &head->id, 0);
        return false;
    }
    struct log_meta log = {head->id, head->created};
    set_entering(store, head);
    bool ok = commit_change(store, &(struct change){.add_log = &log}, st);
    set_entering(store, NULL);
    return ok;
}

/* With the writer's lock held, which it lets go of meanwhile. */
static void open_head(struct store *store) {
    struct hash128 id;
    hash_random(&id, sizeof id);
    store->opening = true;
    pthread_mutex_unlock(&store->writer_lock);
    struct status st;
    struct head *head = head_new(id, clock_unix(), true, store->cache, &st);
    bool ok = head && enter_manifest(store, head, &st);
    store_note(store, &store->write_failure, ok ? NULL : &st);
    pthread_mutex_lock(&store->writer_lock);
    store->opening = false;
    store->active = head;
    store->open_failure = ok ? (struct status){0} : st;
    if (head && !ok)
        close_head(store, head);
    pthread_cond_broadcast(&store->writer_changed);
}

/* Those who waited for a head to open share its failure, rather than each trying in turn. */
static struct head *begin_push(struct store *store, struct status *st) {
    pthread_mutex_lock(&store->writer_lock);
    for (bool waited = false; !store->active; waited = true) {
        if (waited && !store->opening && store->open_failure.code) {
            *st = store->open_failure;
            break;
        }
        pool_wait_begin();
        if (store->opening)
            pthread_cond_wait(&store->writer_changed, &store->writer_lock);
        else
            open_head(store);
        pool_wait_end();
    }
    struct head *head = store->active ? head_retain(store->active) : NULL;
    if (head)
        head->pushes++;
    pthread_mutex_unlock(&store->writer_lock);
    return head;
}

static void end_push(struct store *store, struct head *head) {
    pthread_mutex_lock(&store->writer_lock);
    if (store->options.bucket && head->size >= store->options.head_size)
        close_head(store, head);
    bool due = --head->pushes == 0 && head->closed;
    if (due)
        pthread_cond_broadcast(&store->writer_changed);
    pthread_mutex_unlock(&store->writer_lock);
    if (due)
        chores_wake(store, CHORE_SEAL);
    head_release(head);
}

static bool write_group(struct store *store, struct head *head, const struct push *pushes,
                        struct status *st) {
    struct bucket *bucket = store->options.bucket;
    struct time_range times = TIME_RANGE_EMPTY;
    struct buf record = {0};
    size_t retries = 0;
    if (bucket)
        buf_add(&record, (char[LOG_HEADER_SIZE]){0}, LOG_HEADER_SIZE);
    for (const struct push *push = pushes; push; push = push->next)
        for (size_t i = 0; i < push->runs.len; i++)
            retries +=
                head_admit(&push->runs.at[i], head->visible + 1, bucket ? &record : NULL, &times);
    int64_t began = clock_steady();
    bool ok = !bucket || headlog_write(bucket, head, &record, times, st);
    for (const struct push *push = pushes; push; push = push->next)
        for (size_t i = 0; i < push->runs.len; i++)
            head_settle(&push->runs.at[i], ok);
    head->visible += ok;
    buf_release(&record);
    store_note(store, &store->write_failure, ok ? NULL : st);
    metric_observe(&groups, (double)(clock_steady() - began) / CLOCK_SECOND, NULL);
    metric_add(&retried_rows, ok ? (double)retries : 0, NULL);
    return ok;
}

/* Takes the pushes for that head out of the queue, oldest first. */
static struct push *take_pushes(struct store *store, const struct head *head) {
    struct push *taken = NULL;
    for (struct push **link = &store->queue, *push; (push = *link) != NULL;) {
        if (push->head != head) {
            link = &push->next;
            continue;
        }
        *link = push->next;
        push->next = taken;
        taken = push;
    }
    return taken;
}

/* With the writer's lock held, which it lets go of meanwhile. */
static void commit_group(struct store *store, struct head *head) {
    store->committing = true;
    while (store_is_shared(store) && !store->options.manual &&
           clock_wait_until(&store->writer_changed, &store->writer_lock,
                            store->last_group + SHARED_GROUP_INTERVAL))
        continue;
    store->last_group = clock_steady();
    struct push *pushes = take_pushes(store, head);
    struct status outcome = {0};
    head->fenced |= !catalog_lists(store, head); /* a restore leaves no END to stop it */
    if (head->fenced) {
        status_set(&outcome, STATUS_ABORTED, "the log was closed");
    } else {
        pthread_mutex_unlock(&store->writer_lock);
        if (write_group(store, head, pushes, &outcome))
            outcome.code = STATUS_OK;
        pthread_mutex_lock(&store->writer_lock);
    }
    if (head->fenced || (outcome.code && store_is_shared(store))) {
        head->fenced = true;
        close_head(store, head);
    }
    for (struct push *push = pushes; push; push = push->next) {
        push->outcome = outcome;
        push->answered = true;
    }
    store->committing = false;
    pthread_cond_broadcast(&store->writer_changed);
}

static bool commit_push(struct store *store, struct push *push, struct status *st) {
    pool_wait_begin();
    pthread_mutex_lock(&store->writer_lock);
    push->next = store->queue;
    store->queue = push;
    while (!push->answered) {
        if (store->committing)
            pthread_cond_wait(&store->writer_changed, &store->writer_lock);
        else
            commit_group(store, push->head);
    }
    pthread_mutex_unlock(&store->writer_lock);
    pool_wait_end();
    if (push->outcome.code)
        *st = push->outcome;
    return !push->outcome.code;
}

static bool write_once(struct store *store, struct str tenant, const struct store_profile *profiles,
                       size_t count, struct status *st) {
    struct push push = {.head = begin_push(store, st)};
    if (!push.head)
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = head_stage(push.head, tenant, &profiles[i], &push.runs, st);
    ok = ok && (!push.runs.len || commit_push(store, &push, st));
    vec_release(&push.runs);
    end_push(store, push.head);
    return ok;
}

bool store_write(struct store *store, struct str tenant, const struct store_profile *profiles,
                 size_t count, struct status *st) {
    if (!store->options.writes)
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "this process takes no profiles; send them to a writer");
    for (int fences = 0; count && fences < MOST_FENCES; fences++) {
        if (write_once(store, tenant, profiles, count, st))
            return true;
        if (st->code != STATUS_ABORTED)
            return false;
    }
    if (count)
        st->code = STATUS_UNAVAILABLE;
    return !count;
}
