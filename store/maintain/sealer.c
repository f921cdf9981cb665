#include "store/maintain/sealer.h"

#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"
#include "store/encoding/keys.h"
#include "store/maintain/seal_blocks.h"

METRIC(seals, METRIC_HISTOGRAM, "fornax_store_seal_duration_seconds", "Time taken to seal a head.",
       NULL);

enum { MOST_TRIES = 64 };

struct sealer {
    struct catalog *catalog;
    struct follower *follower;
    int64_t takeover_age;
    struct health health;

    pthread_mutex_t lock; /* over the rest; held for a whole run, and taken before the follower's */
    unsigned failed_runs; /* in a row */
    bool lacks_room;      /* the latest run failed on a full disk */
};

struct sealer *sealer_new(struct catalog *catalog, struct follower *follower, int64_t takeover_age,
                          struct status *st) {
    struct sealer *sealer = mem_new(struct sealer, st);
    if (sealer)
        *sealer = (struct sealer){catalog, follower, takeover_age, HEALTH_INIT,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    return sealer;
}

void sealer_free(struct sealer *sealer) {
    mem_free(sealer);
}

/* One head on its way into blocks. If a commit loses only because another block appeared, and that
 * block has none of these rows, the blocks that have been written serve again. */
struct draft {
    struct sealer *sealer;
    struct head *head;
    const struct aside *quarantine; /* what becomes of a damaged log; may be NULL */
    struct change change;           /* it removes the log, from the live ones or from those aside */

    int64_t first_day;
    struct hash128 digest; /* of the rows of the blocks */
    bool written;          /* whole; otherwise `change` may hold some of them */
    bool has_rows;
    int64_t generation; /* of the latest try */
};

static void discard(struct draft *draft) {
    struct change added = {.add = draft->change.add, .add_aside = draft->change.add_aside};
    catalog_abandon(draft->sealer->catalog, &added);
    draft->change.add = added.add;
    draft->change.add_aside = added.add_aside;
    draft->written = false;
}

static bool write_draft(struct draft *draft, const struct new_rows *rows, struct status *st) {
    struct change *change = &draft->change;
    struct sealing s = {catalog_options(draft->sealer->catalog)->bucket,
                        &draft->head->id,
                        change->generation,
                        draft->first_day,
                        {&rows->slices, .needs = NEED_SAMPLES | NEED_SYMBOLS}};
    struct change waiting = {0};
    bool ok = seal_blocks(&s, &rows->sure, &change->add, st) &&
              seal_blocks(&s, &rows->doubted, &waiting.add, st) &&
              asides_add_blocks(&change->add_aside, &waiting.add, ASIDE_WAITING, st);
    read_through_release(&s.through);
    for (size_t i = 0; ok && i < waiting.add.len; i++)
        log_error("profiles are set aside until a block can be read; see fornax admin verify",
                  LOG_STR("tenant", waiting.add.at[i].tenant),
                  LOG_NUMBER("rows", waiting.add.at[i].rows),
                  LOG_TEXT("error", rows->doubt.message));
    if (ok)
        waiting.add.len = 0;
    catalog_abandon(draft->sealer->catalog, &waiting);
    return ok && (!draft->quarantine || vec_push(&change->add_aside, *draft->quarantine, st));
}

static bool commit_rows(struct draft *draft, const struct manifest *searched,
                        const struct new_rows *rows, struct status *st) {
    struct change *change = &draft->change;
    bool still_serves = draft->written && hash128_equal(&draft->digest, &rows->digest) &&
                        change->generation >= searched->epoch;
    if (!still_serves) {
        discard(draft);
        draft->digest = rows->digest;
        change->generation = searched->generation;
        if (!write_draft(draft, rows, st))
            return false;
    }
    draft->has_rows = change->add.len || change->add_aside.len;
    if (!draft->has_rows && !change->remove_log &&
        change->remove_aside.at->reason == ASIDE_UNLISTED)
        return true;
    change->searched = searched;
    bool ok = catalog_commit(draft->sealer->catalog, change, st);
    draft->written = change->add.len || change->add_aside.len;
    return ok;
}

static bool is_still_there(const struct draft *draft, const struct manifest *manifest) {
    return draft->change.remove_log ? manifest_has_log(manifest, &draft->head->id)
                                    : manifest_find_aside(manifest, &draft->head->id) != NULL;
}

/* A log that is no longer there was sealed by another process, which is as good. */
static bool try_to_seal(struct draft *draft, struct status *st) {
    struct catalog_snapshot *snapshot = catalog_snapshot(draft->sealer->catalog, st);
    if (!snapshot)
        return false;
    const struct manifest *manifest = &snapshot->generation->manifest;
    struct head_choice choice = {snapshot, draft->head, .visible = draft->head->visible};
    struct new_rows rows = {0};
    bool is_lenient = draft->sealer->failed_runs >= 2;
    draft->generation = manifest->generation;
    bool ok = !is_still_there(draft, manifest) || (new_rows_find(choice, is_lenient, &rows, st) &&
                                                   commit_rows(draft, manifest, &rows, st));
    new_rows_release(&rows);
    catalog_snapshot_release(snapshot);
    return ok;
}

/* An object that is gone may have been replaced, but only if the manifest has changed since. If it
 * has not, the object is lost. */
static bool is_worth_another_try(const struct draft *draft, struct status *failure) {
    struct catalog *catalog = draft->sealer->catalog;
    if (failure->code != STATUS_STALE)
        return failure->code == STATUS_ABORTED;
    if (!catalog_reload(catalog, failure))
        return false;
    struct generation *newest = catalog_acquire(catalog);
    bool has_changed = newest->manifest.generation != draft->generation;
    generation_release(newest);
    if (!has_changed)
        failure->code = STATUS_DATA_LOSS;
    return has_changed;
}

/* With the lock held. */
static bool seal(struct draft *draft, struct status *st) {
    int64_t began = clock_steady();
    bool ok = try_to_seal(draft, st);
    for (int tries = 1; !ok && tries < MOST_TRIES && is_worth_another_try(draft, st); tries++)
        ok = try_to_seal(draft, st);
    discard(draft);
    if (ok)
        metric_observe(&seals, (double)(clock_steady() - began) / CLOCK_SECOND, NULL);
    return ok;
}

static bool seal_alone(struct draft *draft, struct status *st) {
    pthread_mutex_lock(&draft->sealer->lock);
    bool ok = seal(draft, st);
    pthread_mutex_unlock(&draft->sealer->lock);
    return ok;
}

static bool is_due(const struct sealer *sealer, const struct head *head, bool all) {
    if (head->own)
        return head->finished;
    return all || clock_unix() - head->created > sealer->takeover_age;
}

static bool has_rows_before(struct head *head, int64_t time) {
    bool found = false;
    struct head_part *part;
    for (size_t i = 0; !found && (part = head_part_at(head, i)) != NULL; i++) {
        pthread_rwlock_rdlock(&part->lock);
        found = part->times.min < time;
        pthread_rwlock_unlock(&part->lock);
    }
    return found;
}

/* Of any tenant. Limits that are yet to be committed may keep more than the manifest does. */
static int64_t earliest_horizon(struct catalog *catalog) {
    struct terms_wish wish = catalog_terms_wish(catalog);
    struct generation *generation = catalog_acquire(catalog);
    int64_t horizon =
        terms_earliest_horizon(&generation->manifest.terms, catalog_policy(catalog), wish.limits);
    generation_release(generation);
    limits_release(wish.limits);
    return horizon;
}

/* A full disk has no room for the trash. So days that have expired are left out, and since that
 * frees their share of the log, the seal may use the reserve. */
static bool make_room(struct draft *draft, struct status *st) {
    struct catalog *catalog = draft->sealer->catalog;
    int64_t horizon = earliest_horizon(catalog);
    if (!draft->sealer->lacks_room || horizon < 0 ||
        !has_rows_before(draft->head, day_of(horizon) * CLOCK_DAY))
        return true;
    draft->first_day = day_of(horizon);
    return bucket_delete(catalog_options(catalog)->bucket, KEY_RESERVE, st);
}

struct heads {
    VEC_OF(struct head *);
};

/* Holding the generation would keep each head in memory until the last is sealed. */
static bool retain_due(const struct sealer *sealer, bool all, struct heads *out,
                       struct status *st) {
    struct generation *generation = catalog_acquire(sealer->catalog);
    bool ok = vec_reserve(out, generation->manifest.logs.len, st);
    for (size_t i = 0; ok && i < generation->manifest.logs.len; i++)
        if (is_due(sealer, generation->heads[i], all))
            out->at[out->len++] = head_retain(generation->heads[i]);
    generation_release(generation);
    return ok;
}

/* A log that is damaged fails alone, and says nothing of the next. */
bool sealer_run(struct sealer *sealer, bool all, struct status *st) {
    pthread_mutex_lock(&sealer->lock);
    const struct bucket *bucket = catalog_options(sealer->catalog)->bucket;
    uint64_t times_full = bucket ? bucket_times_full(bucket) : 0;
    struct status outage = {0};
    struct heads due = {0};
    bool ok = retain_due(sealer, all, &due, st);
    for (size_t i = 0; i < due.len; head_release(due.at[i++])) {
        struct draft draft = {sealer, due.at[i], .change.remove_log = &due.at[i]->id};
        struct status failure;
        if (follower_close_log(sealer->follower, draft.head, &failure) &&
            make_room(&draft, &failure) && seal(&draft, &failure))
            continue;
        *st = failure;
        ok = false;
        if (failure.code == STATUS_UNAVAILABLE)
            status_set(&outage, failure.code, "recent profiles cannot be sealed: %s",
                       failure.message);
    }
    vec_release(&due);
    sealer->lacks_room = outage.code && bucket_times_full(bucket) != times_full;
    sealer->failed_runs = outage.code ? sealer->failed_runs + 1 : 0;
    health_note(&sealer->health, outage.code ? &outage : NULL);
    pthread_mutex_unlock(&sealer->lock);
    return ok;
}

bool sealer_check(struct sealer *sealer, struct status *st) {
    return health_check(&sealer->health, st);
}

/* Its writer may live, and would go on acknowledging pushes into a log that nobody lists. What it
 * wrote until it was stopped is read too. */
bool sealer_salvage(struct sealer *sealer, struct head *head, struct status *st) {
    const struct catalog_options *options = catalog_options(sealer->catalog);
    const struct headlog_ops *logs = options->logs;
    if (logs->close_damaged &&
        !(logs->close_damaged(options->bucket, head, st) &&
          logs->audit(catalog_fetcher(sealer->catalog), head, LOG_EVERY_BYTE, false, st)))
        return false;
    struct aside log = {{.id = head->id}, .reason = ASIDE_DAMAGED, .form = ASIDE_LOG};
    struct draft draft = {sealer, head, &log, .change.remove_log = &head->id};
    return headlog_size(options->bucket, &head->id, &log.meta.size, st) && seal_alone(&draft, st);
}

bool sealer_readmit(struct sealer *sealer, struct aside log, bool *added, struct status *st) {
    const struct headlog_ops *logs = catalog_options(sealer->catalog)->logs;
    struct fetcher fetcher = catalog_fetcher(sealer->catalog);
    struct head *head = head_new(log.meta.id, 0, false, fetcher.cache, st);
    if (!head)
        return false;
    struct draft draft = {sealer, head, .change.remove_aside = {.at = &log, .len = 1}};
    bool ok = (logs->audit ? logs->audit(fetcher, head, LOG_EVERY_BYTE, false, st)
                           : logs->follow(fetcher, &head, 1, LOG_EVERY_BYTE, st)) &&
              head_check(head, TIME_RANGE_ALL, st) && seal_alone(&draft, st);
    *added = draft.has_rows;
    head_release(head);
    return ok;
}
