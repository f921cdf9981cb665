#include "store/maintain/undelete.h"

#include "store/maintain/readmit.h"

static bool is_kept(struct policy policy, const struct aside *aside) {
    return aside->reason != ASIDE_EXPIRED || aside->meta.times.max >= policy_horizon(policy);
}

/* It comes first, or a compactor would undo the rest. */
static bool set_policy(struct catalog *catalog, const struct policy_wish *wish, struct policy *out,
                       struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    const struct manifest *manifest = &generation->manifest;
    *out = policy_grant(catalog_policy(catalog), wish);
    for (size_t i = 0; !wish->has_age && i < manifest->asides.len; i++)
        if (!is_kept(*out, &manifest->asides.at[i]))
            out->age = 0;
    bool ok = policy_equal(*out, manifest->policy) ||
              catalog_commit(catalog, &(struct change){.policy = out}, st);
    if (ok)
        catalog_close_wish(catalog);
    generation_release(generation);
    return ok;
}

static bool readmit_logs(struct catalog *catalog, struct sealer *sealer, struct recovery *recovery,
                         const struct cancel *cancel, struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    const struct asides *asides = &generation->manifest.asides;
    bool ok = true;
    for (size_t i = 0; ok && i < asides->len; i++) {
        if (asides->at[i].form != ASIDE_LOG)
            continue;
        if (cancel_check(cancel, st) && sealer_readmit(sealer, asides->at[i], st))
            recovery->logs++;
        else if (is_damage(st))
            recovery_report(recovery, st);
        else
            ok = false;
    }
    generation_release(generation);
    return ok;
}

bool undelete_all(struct catalog *catalog, struct sealer *sealer, const struct policy_wish *wish,
                  struct recovery *recovery, const struct progress *progress, struct status *st) {
    return catalog_reload(catalog, st) && set_policy(catalog, wish, &recovery->policy, st) &&
           readmit_asides(catalog, (struct aside_choice){is_kept, recovery->policy}, recovery,
                          progress, st) &&
           readmit_logs(catalog, sealer, recovery, progress_cancel(progress), st);
}
