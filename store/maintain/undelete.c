#include "store/maintain/undelete.h"

#include "pkg/sys/log.h"
#include "store/catalog/grant.h"
#include "store/encoding/id.h"
#include "store/maintain/readmit.h"
#include "store/maintain/sweep.h"

static bool is_kept(const struct aside_choice *choice, const struct manifest *manifest,
                    const struct aside *aside) {
    return !aside_is_retired(aside) ||
           aside->meta.times.max >= manifest_horizon(manifest, choice->policy, aside->meta.tenant);
}

static bool readmit_logs(struct catalog *catalog, struct sealer *sealer,
                         const struct aside_choice *choice, struct recovery *recovery,
                         const struct cancel *cancel, struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    const struct asides *asides = &generation->manifest.asides;
    bool ok = true;
    for (size_t i = 0; ok && i < asides->len; i++) {
        bool added = false;
        if (asides->at[i].form != ASIDE_LOG ||
            !choice->takes(choice, &generation->manifest, &asides->at[i]))
            continue;
        if (cancel_check(cancel, st) && sealer_readmit(sealer, asides->at[i], &added, st))
            recovery->logs += added;
        else if (is_damage(st))
            recovery_report(recovery, st);
        else
            ok = false;
    }
    generation_release(generation);
    return ok;
}

static bool readmit_chosen(struct catalog *catalog, struct sealer *sealer,
                           const struct aside_choice *choice, struct recovery *recovery,
                           const struct progress *progress, struct status *st) {
    return readmit_asides(catalog, choice, recovery, progress, st) &&
           readmit_logs(catalog, sealer, choice, recovery, progress_cancel(progress), st);
}

/* The sweep finds what has just been put back from a backup. The retention is restored before the
 * blocks are, or a compactor would expire them again. */
bool undelete_all(struct catalog *catalog, struct sealer *sealer, const struct policy_wish *wish,
                  struct recovery *recovery, const struct progress *progress, struct status *st) {
    struct aside_choice choice = {.takes = is_kept};
    if (!catalog_reload(catalog, st) || !sweep(catalog, INT64_MAX, st) ||
        !grant_undo_cuts(catalog, wish, &recovery->policy, &recovery->has_restored_terms, st))
        return false;
    choice.policy = recovery->policy;
    return readmit_chosen(catalog, sealer, &choice, recovery, progress, st);
}

/* Format 1 left no trace of its deletions, so its objects come back only on request. */
static bool is_new_stray(const struct aside_choice *choice, const struct manifest *manifest,
                         const struct aside *aside) {
    (void)manifest;
    return aside->reason == ASIDE_UNLISTED && aside->since > choice->after &&
           id_generation(&aside->meta.id);
}

static void tell_damage(void *arg, const char *damage) {
    (void)arg;
    log_warn("an unlisted object cannot be compared with the store", LOG_TEXT("error", damage));
}

bool undelete_strays(struct catalog *catalog, struct sealer *sealer, struct stray_watch *watch,
                     const struct progress *progress, struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    int64_t clock = generation->manifest.clock;
    generation_release(generation);
    bool retries = watch->retry_at && clock_steady() >= watch->retry_at;
    struct aside_choice choice = {.takes = is_new_stray, .after = retries ? 0 : watch->examined};
    struct recovery recovery = {.found = tell_damage};
    if (!readmit_chosen(catalog, sealer, &choice, &recovery, progress, st))
        return false;
    if (recovery.blocks || recovery.logs)
        log_warn("unlisted objects had profiles that the store lacked, which are live again",
                 LOG_NUMBER("blocks", recovery.blocks), LOG_NUMBER("logs", recovery.logs));
    watch->examined = clock;
    if (recovery.damaged || retries)
        watch->retry_at = recovery.damaged ? clock_steady() + 10 * CLOCK_MINUTE : 0;
    return true;
}
