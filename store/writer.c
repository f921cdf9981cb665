#include "store/writer.h"

#include "pkg/base/mem_claim.h"
#include "pkg/sys/pool.h"
#include "store/backlog.h"
#include "store/committer.h"
#include "store/encoding/keys.h"

enum { MOST_LOGS_PER_PUSH = 3, BYTES_PER_PART = 4 << 20, MIB = 1 << 20 };

/* A push is heavy if it needs over a sixth of the memory that one head may have, and a head is full
 * once it needs over half. */
enum { HEAVY_FRACTION = 6, FULL_FRACTION = 2 };

#define SEAL_PATIENCE (5 * CLOCK_SECOND)
#define SEAL_POLL (5 * CLOCK_MILLISECOND)

/* What is set aside for sealing is the process's, as the heap is. */
static struct mem_claim sealing_claim = {.use = MEM_FOR_ALL};

/* A head that is not yet finished. It lasts while it is the active one or has pushes. */
struct open_head {
    struct headlog log; /* only whoever commits uses it; it holds a reference to the head */
    size_t pushes;      /* in progress */
    uint64_t number;    /* from 1, among those that were active and are closed */
    TAILQ_ENTRY(open_head) link;
};

struct push {
    struct writer_input input;
    struct backlog_entry entry;
    int64_t deadline; /* of waiting for sealing; 0 until it first does */

    struct open_head *open;
    struct commit commit;
};

struct writer {
    struct catalog *catalog;
    struct bucket *bucket;          /* NULL in memory, where there are no logs */
    const struct headlog_ops *logs; /* the same */
    struct writer_options options;
    struct backlog backlog;
    struct health health;
    struct committer committer;

    pthread_mutex_t lock; /* over the rest; never held across I/O, and taken before the catalog's */
    pthread_cond_t changed;
    struct open_head *active;  /* the one that takes pushes, or NULL */
    struct head_weight coming; /* the most that the pushes being staged in it add */
    size_t sealers;  /* threads in writer_seal; a sealed head's memory is free only after it */
    size_t staging;  /* pushes that are being staged in the active head */
    size_t entering; /* the size of a heavy push's head that is being listed */
    bool opening;
    struct status open_failure;      /* of the last try to open a head */
    TAILQ_HEAD(, open_head) closing; /* those that were active, and still have pushes */
    uint64_t closed;
};

static struct head *active_head(const struct writer *writer) {
    return writer->active ? writer->active->log.head : NULL;
}

/* With the lock held, whenever a head is finished or sealed. */
static void set_memory_aside(struct writer *writer) {
    if (writer->options.waits)
        mem_set_aside(&sealing_claim, backlog_work(&writer->backlog));
}

struct writer *writer_new(struct catalog *catalog, const struct writer_options *options,
                          struct status *st) {
    struct writer *writer = mem_new(struct writer, st);
    if (!writer)
        return NULL;
    *writer = (struct writer){.catalog = catalog,
                              .bucket = catalog_options(catalog)->bucket,
                              .logs = catalog_options(catalog)->logs,
                              .options = *options,
                              .backlog = {catalog, options->head_size, options->largest_head},
                              .health = HEALTH_INIT,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&writer->closing);
    committer_init(&writer->committer, catalog, &writer->health, options->waits);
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
    if (writer && writer->options.waits)
        mem_set_aside(NULL, 0);
    mem_free(writer);
}

static bool is_old(const struct head *head, int64_t age) {
    int64_t early = age / 10 / (UINT8_MAX + 1) * head->id.bytes[0];
    return clock_unix() - head->created > age - early;
}

/* With the lock held. */
static void finish_if_done(struct writer *writer, struct open_head *open) {
    if (open->pushes || open == writer->active)
        return;
    if (open->number)
        TAILQ_REMOVE(&writer->closing, open, link);
    finish_head(open);
    set_memory_aside(writer);
    pthread_cond_broadcast(&writer->changed);
    chore_wake(writer->options.sealing);
}

/* With the lock held. */
static void close_active(struct writer *writer) {
    struct open_head *open = writer->active;
    if (!open)
        return;
    writer->active = NULL;
    open->number = ++writer->closed;
    TAILQ_INSERT_TAIL(&writer->closing, open, link);
    finish_if_done(writer, open);
}

bool writer_seal(struct writer *writer, bool (*seal)(void *arg, struct status *st), void *arg,
                 struct status *st) {
    pthread_mutex_lock(&writer->lock);
    writer->sealers++;
    set_memory_aside(writer);
    pthread_mutex_unlock(&writer->lock);
    struct mem_claim *outer = mem_set_claim(&sealing_claim);
    bool ok = seal(arg, st);
    mem_set_claim(outer);
    pthread_mutex_lock(&writer->lock);
    if (!--writer->sealers)
        sealing_claim.held = 0;
    set_memory_aside(writer);
    pthread_mutex_unlock(&writer->lock);
    return ok;
}

/* With the lock held, which it lets go of meanwhile: waits for the heads that were closed so far.
 */
static void wait_until_finished(struct writer *writer) {
    uint64_t closed = writer->closed;
    while (!TAILQ_EMPTY(&writer->closing) && TAILQ_FIRST(&writer->closing)->number <= closed)
        pthread_cond_wait(&writer->changed, &writer->lock);
}

void writer_close_head(struct writer *writer) {
    pthread_mutex_lock(&writer->lock);
    close_active(writer);
    wait_until_finished(writer);
    pthread_mutex_unlock(&writer->lock);
}

void writer_close_old_head(struct writer *writer, int64_t age) {
    pthread_mutex_lock(&writer->lock);
    if (writer->active && is_old(active_head(writer), age)) {
        close_active(writer);
        wait_until_finished(writer);
    }
    pthread_mutex_unlock(&writer->lock);
}

static bool enter_manifest(struct writer *writer, const struct headlog *log, struct status *st) {
    if (writer->logs && writer->logs->create && !writer->logs->create(log, st)) {
        catalog_abandon_log(writer->catalog, log->head);
        return false;
    }
    return catalog_add_head(writer->catalog, log->head, st);
}

static struct open_head *new_head(struct writer *writer, struct status *st) {
    struct head *head = catalog_new_head(writer->catalog, st);
    struct open_head *open = head ? mem_new(struct open_head, st) : NULL;
    if (open)
        open->log = (struct headlog){.bucket = writer->bucket, .head = head};
    else
        head_release(head);
    return open;
}

/* With the lock held, which it lets go of meanwhile, and while no other head is being opened. A
 * head whose commit failed may be listed all the same, so the caller must finish it. */
static bool list_head(struct writer *writer, struct open_head *open, struct status *st) {
    writer->opening = true;
    writer->entering = open->log.head->size;
    pthread_mutex_unlock(&writer->lock);
    struct mem_claim *claim = mem_set_claim(&(struct mem_claim){.use = MEM_FOR_ALL});
    struct status failure;
    bool ok = enter_manifest(writer, &open->log, &failure);
    mem_set_claim(claim);
    if (!ok)
        *st = failure;
    health_note(&writer->health, ok ? NULL : st);
    pthread_mutex_lock(&writer->lock);
    writer->opening = false;
    writer->entering = 0;
    writer->open_failure = ok ? (struct status){0} : *st;
    pthread_cond_broadcast(&writer->changed);
    return ok;
}

/* With the lock held, which it lets go of meanwhile. */
static bool activate_new_head(struct writer *writer, struct status *st) {
    struct open_head *open = new_head(writer, st);
    if (!open)
        return false;
    pool_wait_begin();
    bool ok = list_head(writer, open, st);
    pool_wait_end();
    if (ok)
        writer->active = open;
    else
        finish_head(open);
    return ok;
}

/* With the lock held, which it lets go of meanwhile. Those who waited for a head to open share its
 * failure, rather than each trying in turn. */
static bool wait_for_opening(struct writer *writer, struct status *st) {
    pool_wait_begin();
    pthread_cond_wait(&writer->changed, &writer->lock);
    pool_wait_end();
    if (writer->opening || !writer->open_failure.code)
        return true;
    *st = writer->open_failure;
    return false;
}

/* With the lock held, which it lets go of meanwhile. */
static bool wait_for_sealing(struct writer *writer, struct push *push, struct status *st) {
    if (!push->deadline)
        push->deadline = clock_steady() + SEAL_PATIENCE;
    if (clock_steady() >= push->deadline)
        return status_fail(st, STATUS_UNAVAILABLE,
                           "earlier profiles are still waiting to be written as blocks");
    pool_wait_begin();
    (void)clock_wait_until(&writer->changed, &writer->lock, clock_steady() + SEAL_POLL);
    pool_wait_end();
    return true;
}

/* With the lock held. */
static enum backlog_verdict judge(const struct writer *writer, const struct push *push) {
    struct backlog_front front = {active_head(writer), writer->coming, writer->entering};
    return backlog_judge(&writer->backlog, front, &push->entry);
}

/* With the lock held. If memory is short for a push, sealing the active head makes room. That is
 * not done while a push may yet turn out lighter, nor for a head that has next to nothing. */
static bool admits(struct writer *writer, const struct push *push) {
    if (!writer->options.waits)
        return true;
    struct head *active = active_head(writer);
    enum backlog_verdict verdict = judge(writer, push);
    if (verdict == BACKLOG_FULL && active && active->size && !writer->staging &&
        (active->size >= push->entry.weight.size / 4 ||
         !backlog_has_closed(&writer->backlog, active)))
        close_active(writer);
    return verdict == BACKLOG_ADMITS;
}

/* With the lock held, which it lets go of meanwhile. Returns once the push is admitted, and there
 * is an active head for it or, if it has its own, that can be listed. */
static bool wait_for_turn(struct writer *writer, struct push *push, struct status *st) {
    for (bool ok = true; ok;) {
        if (!admits(writer, push))
            ok = wait_for_sealing(writer, push, st);
        else if (push->entry.has_own_head ? !writer->opening : writer->active != NULL)
            return true;
        else
            ok = writer->opening ? wait_for_opening(writer, st) : activate_new_head(writer, st);
    }
    return false;
}

/* Whether it needs more than 1/`fraction` of the memory that one head may have. The buffer of an
 * upload does not grow with the rows, and so is left out. */
static bool needs_more_than(const struct writer *writer, struct head_weight weight,
                            size_t fraction) {
    return writer->bucket &&
           weight.size + head_weight_work(weight, false) > mem_room_for_one() / fraction;
}

/* Every head pays for the symbols of each of its services again, so one with many may be larger. No
 * part may, as the largest decides how much memory sealing takes. */
static bool is_full(const struct writer *writer, struct head *head) {
    struct head_weight weight = head_weight_of(head);
    if (needs_more_than(writer, weight, FULL_FRACTION))
        return true;
    if (weight.size < writer->options.head_size)
        return false;
    return weight.size >= writer->options.largest_head ||
           head->largest_part >= writer->options.head_size ||
           weight.size / BYTES_PER_PART >= weight.parts;
}

static void end_push(struct writer *writer, struct push *push) {
    vec_release(&push->commit.runs);
    pthread_mutex_lock(&writer->lock);
    if (push->commit.log_is_closed && writer->active == push->open)
        close_active(writer);
    push->open->pushes--;
    finish_if_done(writer, push->open);
    pthread_mutex_unlock(&writer->lock);
}

static bool commit_push(struct writer *writer, struct push *push, struct status *st) {
    push->commit.log = &push->open->log;
    push->commit.is_alone = push->entry.has_own_head;
    return committer_commit(&writer->committer, &push->commit, st);
}

static bool stage(struct push *push, struct status *st) {
    struct writer_input in = push->input;
    struct head *head = push->open->log.head;
    struct head_runs *runs = &push->commit.runs;
    bool ok = true;
    for (size_t i = 0; ok && i < in.count; i++)
        ok = in.copies ? head_stage_copy(head, push->entry.tenant, &in.copies[i], runs, st)
                       : head_stage(head, push->entry.tenant, &in.profiles[i], runs, st);
    return ok;
}

static bool join_active_head(struct writer *writer, struct push *push, struct status *st) {
    pthread_mutex_lock(&writer->lock);
    bool ok = wait_for_turn(writer, push, st);
    if (ok) {
        push->open = writer->active;
        push->open->pushes++;
        writer->staging++;
        head_weight_add(&writer->coming, push->entry.weight);
    }
    pthread_mutex_unlock(&writer->lock);
    return ok;
}

/* The head now counts what the push really added. */
static void end_staging(struct writer *writer, const struct push *push) {
    pthread_mutex_lock(&writer->lock);
    writer->staging--;
    head_weight_subtract(&writer->coming, push->entry.weight);
    if (writer->active == push->open && is_full(writer, push->open->log.head))
        close_active(writer);
    pthread_mutex_unlock(&writer->lock);
}

static bool write_to_active_head(struct writer *writer, struct push *push, struct status *st) {
    if (!join_active_head(writer, push, st))
        return false;
    bool ok = stage(push, st);
    end_staging(writer, push);
    if (ok && push->commit.runs.len)
        ok = commit_push(writer, push, st);
    end_push(writer, push);
    return ok;
}

/* The push is staged in that head already. */
static bool write_own_head(struct writer *writer, struct push *push, struct status *st) {
    pthread_mutex_lock(&writer->lock);
    bool ok = wait_for_turn(writer, push, st);
    if (ok) {
        pool_wait_begin();
        ok = list_head(writer, push->open, st);
        pool_wait_end();
    }
    pthread_mutex_unlock(&writer->lock);
    ok = ok && commit_push(writer, push, st);
    end_push(writer, push);
    return ok;
}

static bool is_heavy(const struct writer *writer, struct head_weight weight) {
    return needs_more_than(writer, weight, HEAVY_FRACTION);
}

static void drop_own_head(struct push *push) {
    vec_release(&push->commit.runs);
    finish_head(push->open);
}

static bool stage_in_own_head(struct writer *writer, struct push *push, struct status *st) {
    push->open = new_head(writer, st);
    if (!push->open)
        return false;
    push->open->pushes = 1;
    if (stage(push, st))
        return true;
    drop_own_head(push);
    return false;
}

/* For a push that lacked memory: whether there were heads whose sealing has now freed some. */
static bool make_room(struct writer *writer, struct push *push) {
    struct status ignored;
    pthread_mutex_lock(&writer->lock);
    if (writer->active && writer->active->log.head->size)
        close_active(writer);
    bool ok = backlog_has_closed(&writer->backlog, active_head(writer));
    while (ok && (writer->sealers || backlog_has_closed(&writer->backlog, active_head(writer))))
        ok = wait_for_sealing(writer, push, &ignored);
    pthread_mutex_unlock(&writer->lock);
    return ok;
}

static bool refuse_as_too_heavy(const char *how_much, size_t need, struct status *st) {
    return status_fail(st, STATUS_OUT_OF_RANGE,
                       "storing the request would take %s %zu MiB of memory, and --memory-limit "
                       "leaves %zu MiB for one",
                       how_much, need / MIB + 1, mem_room_for_one() / MIB);
}

static bool stage_with_room(struct writer *writer, struct push *push, struct status *st) {
    const struct mem_claim *claim = mem_claim();
    if (stage_in_own_head(writer, push, st))
        return true;
    if (!claim || !claim->refused)
        return false;
    if (!claim->outgrown && writer->options.waits && make_room(writer, push) &&
        stage_in_own_head(writer, push, st))
        return true;
    size_t most = backlog_need(&writer->backlog, push->entry.weight);
    if (claim->outgrown && most > mem_room_for_one())
        return refuse_as_too_heavy("up to", most, st);
    return false;
}

/* A push that may be heavy is staged where nobody else sees it, which tells its true weight. If it
 * is light after all, staging it again costs less than a log and a block of its own would. */
static bool weigh_and_write(struct writer *writer, struct push *push, struct status *st) {
    if (!stage_with_room(writer, push, st))
        return false;
    struct head *head = push->open->log.head;
    push->entry.weight = head_weight_of(head);
    if (!push->commit.runs.len || !is_heavy(writer, push->entry.weight)) {
        drop_own_head(push);
        return write_to_active_head(writer, push, st);
    }
    head_trim(head);
    push->entry.weight = head_weight_of(head);
    push->entry.has_own_head = true;
    size_t need = backlog_need(&writer->backlog, push->entry.weight);
    if (need <= mem_room_for_one())
        return write_own_head(writer, push, st);
    drop_own_head(push);
    return refuse_as_too_heavy("about", need, st);
}

/* So far only the most that the push can weigh is known. Ordinary profiles weigh a fraction of
 * that, as their stacks share callers, and are not staged twice while there is room anyway. */
static bool must_be_weighed(struct writer *writer, const struct push *push) {
    if (!is_heavy(writer, push->entry.weight))
        return false;
    if (needs_more_than(writer, push->entry.weight, FULL_FRACTION))
        return true;
    pthread_mutex_lock(&writer->lock);
    enum backlog_verdict verdict = judge(writer, push);
    pthread_mutex_unlock(&writer->lock);
    return verdict != BACKLOG_ADMITS;
}

static bool write_once(struct writer *writer, struct str tenant, struct writer_input in,
                       struct status *st) {
    struct push push = {.input = in, .entry.tenant = tenant};
    for (size_t i = 0; writer->bucket && i < in.count; i++)
        head_weight_add(&push.entry.weight, in.copies ? head_weigh_copy(&in.copies[i])
                                                      : head_weigh_profile(&in.profiles[i]));
    return must_be_weighed(writer, &push) ? weigh_and_write(writer, &push, st)
                                          : write_to_active_head(writer, &push, st);
}

/* A push whose log was closed under it is written again, to a new one. */
bool writer_write(struct writer *writer, struct str tenant, struct writer_input input,
                  struct status *st) {
    if (!input.count)
        return true;
    for (int tries = 0; tries < MOST_LOGS_PER_PUSH; tries++) {
        if (write_once(writer, tenant, input, st))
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
