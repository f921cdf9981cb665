#include "store/maintain/compactor.h"

#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"
#include "store/maintain/block_check.h"
#include "store/maintain/delete.h"
#include "store/maintain/expiry.h"
#include "store/maintain/merge.h"
#include "store/maintain/readmit.h"
#include "store/maintain/retention.h"
#include "store/maintain/schedule.h"
#include "store/maintain/sweep.h"

METRIC(compactions, METRIC_HISTOGRAM, "fornax_store_compaction_duration_seconds",
       "Time taken to merge blocks.", NULL);

struct compactor {
    struct catalog *catalog;
    struct compactor_options options;

    pthread_mutex_t lock;        /* over the rest; held for a whole piece of work */
    const struct cancel *cancel; /* of the merging under way */
    VEC(struct hash128) damaged; /* blocks that merging passes over */
    struct retention retention;
    int64_t next_sweep; /* on the steady clock */
};

struct compactor *compactor_new(struct catalog *catalog, const struct compactor_options *options,
                                struct status *st) {
    struct compactor *compactor = mem_new(struct compactor, st);
    if (compactor)
        *compactor = (struct compactor){.catalog = catalog,
                                        .options = *options,
                                        .lock = PTHREAD_MUTEX_INITIALIZER,
                                        .retention = {.trash_time = options->trash_time}};
    return compactor;
}

void compactor_free(struct compactor *compactor) {
    if (compactor)
        vec_release(&compactor->damaged);
    mem_free(compactor);
}

static bool is_known_damaged(const struct compactor *compactor, const struct hash128 *id) {
    for (size_t i = 0; i < compactor->damaged.len; i++)
        if (hash128_equal(&compactor->damaged.at[i], id))
            return true;
    return false;
}

/* Finds which inputs were to blame, so that the others can still be merged. False if none was. */
static bool set_damaged_aside(struct compactor *compactor, const struct block_metas *inputs) {
    struct status st;
    size_t known = compactor->damaged.len;
    if (!catalog_reload(compactor->catalog, &st))
        return false;
    struct generation *generation = catalog_acquire(compactor->catalog); /* so that none goes */
    for (size_t i = 0; i < inputs->len; i++) {
        const struct block_meta *block = &inputs->at[i];
        if (!manifest_has_block(&generation->manifest, &block->id))
            continue;
        if (!block_check(compactor->catalog, block, compactor->cancel, &st) &&
            st.code == STATUS_DATA_LOSS)
            (void)vec_push(&compactor->damaged, block->id, &st);
    }
    generation_release(generation);
    return compactor->damaged.len > known;
}

/* Merges that are committed together, since each commit writes the whole manifest, and has every
 * process read it. */
struct batch {
    struct change change;
    int64_t began, bytes;
    /* Losing to another process is no failure, but makes the rest of the schedule stale. */
    bool lost;
};

static bool is_due(const struct batch *batch) {
    enum { MOST_BYTES = 64 << 20 };
    return batch->bytes >= MOST_BYTES || clock_steady() - batch->began >= 5 * CLOCK_SECOND;
}

static bool merge_one(struct compactor *compactor, struct block_metas inputs, struct batch *batch,
                      struct status *st) {
    struct change *change = &batch->change;
    struct block_merge merge = {compactor->catalog, change->generation,
                                .cancel = compactor->cancel};
    int64_t began = clock_steady();
    if (vec_reserve(&change->remove, inputs.len, st) &&
        merge_blocks(&merge, inputs.at, inputs.len, &change->add, st)) {
        for (size_t i = 0; i < inputs.len; i++) {
            change->remove.at[change->remove.len++] = inputs.at[i];
            batch->bytes += inputs.at[i].size;
        }
        metric_observe(&compactions, (double)(clock_steady() - began) / CLOCK_SECOND, NULL);
        return true;
    }
    bool found_damage = false;
    if (st->code == STATUS_DATA_LOSS || st->code == STATUS_STALE)
        found_damage = set_damaged_aside(compactor, &inputs);
    batch->lost = st->code == STATUS_STALE && !found_damage;
    return batch->lost;
}

/* Leaves the batch empty. */
static bool commit_batch(struct catalog *catalog, struct batch *batch, struct status *st) {
    struct change *change = &batch->change;
    bool ok = !change->remove.len || catalog_commit(catalog, change, st);
    if (!ok && st->code == STATUS_ABORTED)
        ok = batch->lost = true;
    catalog_abandon(catalog, change);
    batch->began = clock_steady();
    batch->bytes = 0;
    return ok && catalog_empty_garbage(catalog, st);
}

/* The merges of one round, and the copy of the manifest that they were chosen from. */
struct round {
    struct manifest manifest;
    struct schedule schedule;
};

static bool plan_round(const struct compactor *compactor, bool whole, struct round *out,
                       struct status *st) {
    if (!catalog_copy_manifest(compactor->catalog, &out->manifest, st))
        return false;
    struct block_metas *candidates = &out->manifest.blocks;
    size_t count = 0;
    for (size_t i = 0; i < candidates->len; i++)
        if (!is_known_damaged(compactor, &candidates->at[i].id))
            candidates->at[count++] = candidates->at[i];
    candidates->len = count;
    bool is_shared = catalog_is_shared(compactor->catalog);
    struct schedule_rules rules = {
        compactor->options.block_size, compactor->options.settle_time,
        .all_settled = whole,          .writers = is_shared ? out->manifest.logs.len : 1,
        .renews = whole || is_shared,  .store_size = out->manifest.policy.size,
        .terms = &out->manifest.terms};
    return schedule_make(candidates, &rules, &out->schedule, st);
}

static bool note_outcome(bool ok, const struct status *failure, struct status *st) {
    if (!ok)
        *st = *failure;
    return ok;
}

/* A merge that fails does not hold the others up. *done counts the bytes of the inputs. */
static bool run_round(struct compactor *compactor, const struct round *round,
                      const struct progress *progress, int64_t *done, struct status *st) {
    const struct schedule *schedule = &round->schedule;
    struct block_meta *inputs = schedule->blocks.at;
    int64_t total = *done + schedule->bytes;
    struct batch batch = {.change.generation = round->manifest.generation, .began = clock_steady()};
    bool ok = true;
    for (size_t i = 0; i < schedule->lengths.len; i++) {
        if (batch.lost || !cancel_check(compactor->cancel, &(struct status){0}))
            break;
        struct block_metas run = {.at = inputs, .len = schedule->lengths.at[i]};
        progress_report(progress, *done, total);
        struct status failure;
        bool merged = merge_one(compactor, run, &batch, &failure);
        ok &= note_outcome(merged, &failure, st);
        if (!merged || is_due(&batch)) /* it may have failed for want of the inputs' room */
            ok &= note_outcome(commit_batch(compactor->catalog, &batch, &failure), &failure, st);
        for (size_t j = 0; j < run.len; j++)
            *done += inputs++->size;
    }
    struct status failure;
    return note_outcome(commit_batch(compactor->catalog, &batch, &failure), &failure, st) && ok;
}

bool compactor_merge(struct compactor *compactor, bool whole, const struct progress *progress,
                     struct status *st) {
    enum { MOST_ROUNDS = 32 }; /* under steady writes, retention gets its turn too */
    int64_t done = 0;
    bool ok = true, idle = false;
    pthread_mutex_lock(&compactor->lock);
    compactor->cancel = progress_cancel(progress);
    for (int i = 0; ok && !idle && i < MOST_ROUNDS; i++) {
        struct round round = {0};
        ok = cancel_check(compactor->cancel, st) && plan_round(compactor, whole, &round, st) &&
             run_round(compactor, &round, progress, &done, st);
        idle = !round.schedule.lengths.len;
        schedule_release(&round.schedule);
        manifest_release(&round.manifest);
    }
    pthread_mutex_unlock(&compactor->lock);
    progress_report(progress, done, done);
    return ok;
}

static void keep_damage(void *failure, const char *damage) {
    status_set(failure, STATUS_DATA_LOSS, "profiles stay set aside: %s", damage);
}

static bool is_owed(const struct aside_choice *choice, const struct manifest *manifest,
                    const struct aside *aside) {
    return aside->reason == ASIDE_WAITING || expiry_has_room_for(manifest, choice->policy, aside) ||
           aside_is_regretted(aside,
                              manifest_horizon(manifest, choice->policy, aside->meta.tenant));
}

/* With the lock held. */
static bool readmit_owed(struct compactor *compactor, const struct progress *progress,
                         struct status *st) {
    struct status damage = {0};
    struct recovery recovery = {.found = keep_damage, .arg = &damage};
    struct aside_choice choice = {is_owed, .policy = catalog_policy(compactor->catalog)};
    if (!readmit_asides(compactor->catalog, &choice, &recovery, progress, st))
        return false;
    if (recovery.blocks)
        log_info("blocks that were set aside are live again",
                 LOG_NUMBER("blocks", recovery.blocks));
    return note_outcome(!recovery.damaged, &damage, st);
}

static bool sweep_if_due(struct compactor *compactor, struct status *st) {
    if (clock_steady() < compactor->next_sweep)
        return true;
    compactor->next_sweep = clock_steady() + compactor->options.sweep_interval;
    return sweep(compactor->catalog, clock_unix() - compactor->options.sweep_age, st);
}

bool compactor_tidy(struct compactor *compactor, bool has_room, const struct progress *progress,
                    struct status *st) {
    pthread_mutex_lock(&compactor->lock);
    bool ok = retention_apply(&compactor->retention, compactor->catalog, has_room, st) &&
              sweep_if_due(compactor, st) && readmit_owed(compactor, progress, st);
    pthread_mutex_unlock(&compactor->lock);
    return ok;
}

bool compactor_readmit_owed(struct compactor *compactor, const struct progress *progress,
                            struct status *st) {
    pthread_mutex_lock(&compactor->lock);
    bool ok = readmit_owed(compactor, progress, st);
    pthread_mutex_unlock(&compactor->lock);
    return ok;
}

bool compactor_delete(struct compactor *compactor, const struct selection *selection,
                      const struct progress *progress, uint64_t *rows, struct status *st) {
    pthread_mutex_lock(&compactor->lock);
    bool ok = delete_rows(compactor->catalog, selection, progress, rows, st);
    pthread_mutex_unlock(&compactor->lock);
    return ok;
}
