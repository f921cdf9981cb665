#include "store/writer.h"

#include "pkg/sys/metrics.h"
#include "pkg/sys/pool.h"
#include "store/encoding/keys.h"

METRIC(groups, METRIC_HISTOGRAM, "fornax_store_log_write_duration_seconds",
       "Time taken to make a group of pushes durable.", NULL);
METRIC(retried_rows, METRIC_COUNTER, "fornax_store_retried_rows_total",
       "Rows that the head already had, and that count once.", NULL);

enum { MOST_LOGS_PER_PUSH = 3, UNSEALED_HEADS = 3, BYTES_PER_PART = 4 << 20 };

#define SEAL_PATIENCE (5 * CLOCK_SECOND)

/* A head that is not yet finished. It lasts while it is the active one or has pushes. */
struct open_head {
    struct headlog log; /* only whoever commits uses it; it holds a reference to the head */
    size_t pushes;      /* in progress */
};

struct push {
    struct open_head *open;
    struct head_runs runs;
    bool answered;
    struct status outcome;
    struct push *next;
};

struct writer {
    struct catalog *catalog;
    struct bucket *bucket;          /* NULL in memory, where there are no logs */
    const struct headlog_ops *logs; /* the same */
    struct writer_options options;
    struct health health;

    pthread_mutex_t lock; /* over the rest; never held across I/O, and taken before the catalog's */
    pthread_cond_t changed;
    struct open_head *active; /* the one that takes pushes, or NULL */
    bool opening, committing;
    struct status open_failure; /* of the last try to open a head */
    struct push *queue;         /* newest first */
    int64_t last_group;
};

struct writer *writer_new(struct catalog *catalog, const struct writer_options *options,
                          struct status *st) {
    struct writer *writer = mem_new(struct writer, st);
    if (writer)
        *writer = (struct writer){.catalog = catalog,
                                  .bucket = catalog_options(catalog)->bucket,
                                  .logs = catalog_options(catalog)->logs,
                                  .options = *options,
                                  .health = HEALTH_INIT,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER};
    return writer;
}

/* Marks the head as finished, and frees the rest. */
static void finish_head(struct open_head *open) {
    open->log.head->finished = true;
    head_release(open->log.head);
    mem_free(open);
}

void writer_free(struct writer *writer) {
    if (writer && writer->active)
        finish_head(writer->active);
    mem_free(writer);
}

static bool is_old(const struct head *head, int64_t age) {
    int64_t early = age / 10 / (UINT8_MAX + 1) * head->id.bytes[0];
    return !age || clock_unix() - head->created > age - early;
}

void writer_close_head(struct writer *writer) {
    writer_close_old_head(writer, 0);
}

void writer_close_old_head(struct writer *writer, int64_t age) {
    pthread_mutex_lock(&writer->lock);
    struct open_head *open = writer->active;
    if (open && is_old(open->log.head, age)) {
        struct head *head = head_retain(open->log.head);
        writer->active = NULL;
        if (!open->pushes)
            finish_head(open);
        while (!head->finished)
            pthread_cond_wait(&writer->changed, &writer->lock);
        head_release(head);
    }
    pthread_mutex_unlock(&writer->lock);
}

/* One head that was allowed to grow large does not hold pushes back. */
static bool sealing_is_behind(const struct writer *writer) {
    struct generation *generation = catalog_acquire(writer->catalog);
    size_t size = 0, count = 0;
    for (size_t i = 0; i < generation->manifest.logs.len; i++) {
        size += generation->heads[i]->own ? generation->heads[i]->size : 0;
        count += generation->heads[i]->own;
    }
    generation_release(generation);
    bool is_oversized = size / UNSEALED_HEADS >= writer->options.largest_head;
    return (count > 1 || is_oversized) && size / UNSEALED_HEADS >= writer->options.head_size;
}

/* Holds pushes back while sealing is behind, which is what bounds the memory of heads. */
static bool wait_for_sealing(struct writer *writer, struct status *st) {
    int64_t deadline = clock_steady() + SEAL_PATIENCE;
    while (sealing_is_behind(writer)) {
        if (clock_steady() >= deadline)
            return status_fail(st, STATUS_UNAVAILABLE,
                               "earlier profiles are still waiting to be written as blocks");
        clock_sleep(5 * CLOCK_MILLISECOND);
    }
    return true;
}

static bool enter_manifest(struct writer *writer, const struct headlog *log, struct status *st) {
    if (writer->options.waits && !wait_for_sealing(writer, st))
        return false;
    if (writer->logs && writer->logs->create && !writer->logs->create(log, st)) {
        catalog_abandon_log(writer->catalog, log->head);
        return false;
    }
    return catalog_add_head(writer->catalog, log->head, st);
}

/* Without the lock. A head whose commit failed may be listed all the same, so it is finished. */
static struct open_head *open_head(struct writer *writer, struct status *st) {
    struct head *head = catalog_new_head(writer->catalog, st);
    struct open_head *open = head ? mem_new(struct open_head, st) : NULL;
    if (!open) {
        head_release(head);
        return NULL;
    }
    open->log = (struct headlog){.bucket = writer->bucket, .head = head};
    if (enter_manifest(writer, &open->log, st))
        return open;
    finish_head(open);
    return NULL;
}

/* With the lock held, which it lets go of meanwhile. */
static void activate_new_head(struct writer *writer) {
    struct status st;
    writer->opening = true;
    pthread_mutex_unlock(&writer->lock);
    struct open_head *open = open_head(writer, &st);
    health_note(&writer->health, open ? NULL : &st);
    pthread_mutex_lock(&writer->lock);
    writer->opening = false;
    writer->active = open;
    writer->open_failure = open ? (struct status){0} : st;
    pthread_cond_broadcast(&writer->changed);
}

/* Those who waited for a head to open share its failure, rather than each trying in turn. */
static struct open_head *begin_push(struct writer *writer, struct status *st) {
    pthread_mutex_lock(&writer->lock);
    for (bool waited = false; !writer->active; waited = true) {
        if (waited && !writer->opening && writer->open_failure.code) {
            *st = writer->open_failure;
            break;
        }
        pool_wait_begin();
        if (writer->opening)
            pthread_cond_wait(&writer->changed, &writer->lock);
        else
            activate_new_head(writer);
        pool_wait_end();
    }
    struct open_head *open = writer->active;
    if (open)
        open->pushes++;
    pthread_mutex_unlock(&writer->lock);
    return open;
}

/* Every head pays for the symbols of each of its services again, so one with many may be larger. No
 * part may, as the largest decides how much memory sealing takes. */
static bool is_full(const struct writer *writer, struct head *head) {
    if (head->size < writer->options.head_size)
        return false;
    return head->size >= writer->options.largest_head ||
           head->largest_part >= writer->options.head_size ||
           head->size / BYTES_PER_PART >= head_part_count(head);
}

static void end_push(struct writer *writer, struct open_head *open) {
    pthread_mutex_lock(&writer->lock);
    if (writer->active == open && is_full(writer, open->log.head))
        writer->active = NULL;
    open->pushes--;
    bool finished = !open->pushes && writer->active != open;
    if (finished) {
        finish_head(open);
        pthread_cond_broadcast(&writer->changed);
    }
    pthread_mutex_unlock(&writer->lock);
    if (finished)
        chore_wake(writer->options.sealing);
}

/* Without the lock. */
static bool write_group(struct writer *writer, struct headlog *log, const struct push *pushes,
                        struct status *st) {
    struct head *head = log->head;
    struct head_runs runs = {0};
    bool ok = true;
    for (const struct push *push = pushes; push; push = push->next)
        for (size_t i = 0; ok && i < push->runs.len; i++)
            ok = vec_push(&runs, push->runs.at[i], st);
    size_t retries = 0;
    for (size_t i = 0; ok && i < runs.len; i++)
        retries += head_admit(&runs.at[i], head->visible + 1);

    int64_t began = clock_steady();
    if (ok && writer->logs)
        ok = writer->logs->append(log, &runs, st);
    for (size_t i = 0; i < runs.len; i++)
        head_settle(&runs.at[i], ok);
    if (ok)
        head->visible++;
    vec_release(&runs);
    health_note(&writer->health, ok ? NULL : st);
    metric_observe(&groups, (double)(clock_steady() - began) / CLOCK_SECOND, NULL);
    metric_add(&retried_rows, ok ? (double)retries : 0, NULL);
    return ok;
}

/* Takes the pushes for that head out of the queue, oldest first. */
static struct push *take_pushes(struct writer *writer, const struct open_head *open) {
    struct push *taken = NULL;
    for (struct push **link = &writer->queue, *push; (push = *link) != NULL;) {
        if (push->open != open) {
            link = &push->next;
            continue;
        }
        *link = push->next;
        push->next = taken;
        taken = push;
    }
    return taken;
}

/* With the lock held, which it lets go of meanwhile, so that more pushes join the queue. */
static void keep_group_interval(struct writer *writer) {
    if (writer->options.waits && writer->logs->group_interval) {
        int64_t until = writer->last_group + writer->logs->group_interval;
        while (clock_wait_until(&writer->changed, &writer->lock, until))
            continue;
    }
    writer->last_group = clock_steady();
}

/* With the lock held, which it lets go of meanwhile. */
static void commit_group(struct writer *writer, struct open_head *open) {
    writer->committing = true;
    keep_group_interval(writer);
    struct push *pushes = take_pushes(writer, open);
    struct status outcome = {0};
    if (!catalog_lists_log(writer->catalog, open->log.head))
        open->log.closed = true; /* a restore leaves no END to stop it */
    if (open->log.closed) {
        status_set(&outcome, STATUS_ABORTED, "the log was closed");
    } else {
        pthread_mutex_unlock(&writer->lock);
        if (write_group(writer, &open->log, pushes, &outcome))
            outcome.code = STATUS_OK;
        pthread_mutex_lock(&writer->lock);
    }
    if (open->log.closed && writer->active == open)
        writer->active = NULL;
    for (struct push *push = pushes; push; push = push->next) {
        push->outcome = outcome;
        push->answered = true;
    }
    writer->committing = false;
    pthread_cond_broadcast(&writer->changed);
}

static bool commit_push(struct writer *writer, struct push *push, struct status *st) {
    pool_wait_begin();
    pthread_mutex_lock(&writer->lock);
    push->next = writer->queue;
    writer->queue = push;
    while (!push->answered) {
        if (writer->committing)
            pthread_cond_wait(&writer->changed, &writer->lock);
        else
            commit_group(writer, push->open);
    }
    pthread_mutex_unlock(&writer->lock);
    pool_wait_end();
    if (push->outcome.code)
        *st = push->outcome;
    return !push->outcome.code;
}

static bool write_once(struct writer *writer, struct str tenant,
                       const struct store_profile *profiles, size_t count, struct status *st) {
    struct push push = {.open = begin_push(writer, st)};
    if (!push.open)
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = head_stage(push.open->log.head, tenant, &profiles[i], &push.runs, st);
    if (ok && push.runs.len)
        ok = commit_push(writer, &push, st);
    vec_release(&push.runs);
    end_push(writer, push.open);
    return ok;
}

/* A push whose log was closed under it is written again, to a new one. */
bool writer_write(struct writer *writer, struct str tenant, const struct store_profile *profiles,
                  size_t count, struct status *st) {
    if (!count)
        return true;
    for (int tries = 0; tries < MOST_LOGS_PER_PUSH; tries++) {
        if (write_once(writer, tenant, profiles, count, st))
            return true;
        if (st->code != STATUS_ABORTED)
            return false;
    }
    st->code = STATUS_UNAVAILABLE;
    return false;
}

bool writer_check(struct writer *writer, struct status *st) {
    return health_check(&writer->health, st);
}

static bool write_and_delete(struct bucket *bucket, struct status *st) {
    static const char filler[64 * 1024];
    if (!bucket_delete(bucket, KEY_PROBE, st))
        return false;
    if (!bucket_put(bucket, KEY_PROBE, str_bytes(filler, sizeof filler), NULL, NULL, st) &&
        st->code != STATUS_FAILED_PRECONDITION) /* which says that another process probes too */
        return false;
    return bucket_delete(bucket, KEY_PROBE, st);
}

bool writer_probe(struct writer *writer, struct status *st) {
    if (writer_check(writer, st))
        return true;
    bool ok = write_and_delete(writer->bucket, st);
    health_note(&writer->health, ok ? NULL : st);
    return ok;
}
