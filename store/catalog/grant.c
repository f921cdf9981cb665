#include "store/catalog/grant.h"

#include "pkg/sys/log.h"

enum { LARGEST_CUT_IN_SIZE = 10 }; /* a mistaken unit is off by 1,000 */

static struct terms_basis basis_of(const struct grant *grant, const struct manifest *manifest) {
    return (struct terms_basis){&manifest->terms, &manifest->asides, grant->policy};
}

/* Follows setting the grant's policy and its encoded terms. */
static bool add_to_change(struct grant *grant, const struct manifest *manifest,
                          struct change *change, struct status *st) {
    if (!policy_equal(grant->policy, manifest->policy))
        change->policy = &grant->policy;
    change->terms = buf_view(&grant->encoded);
    if (!change->terms.len)
        return true;
    change->generation = manifest->generation;
    grant->terms = &grant->decoded;
    return terms_decode(change->terms, &grant->decoded, st);
}

static bool commit_alone(struct catalog *catalog, struct change *change, struct status *st) {
    return !change_sets_retention(change) || catalog_commit(catalog, change, st);
}

static void finish(struct grant *grant, struct catalog *catalog, bool is_committed) {
    if (is_committed)
        catalog_close_wishes(catalog, grant->wish);
    limits_release(grant->wish.limits);
    terms_release(&grant->decoded);
    buf_release(&grant->encoded);
}

bool grant_begin(struct grant *grant, struct catalog *catalog, const struct manifest *manifest,
                 struct change *change, struct status *st) {
    *grant = (struct grant){.policy = catalog_policy(catalog),
                            .terms = &manifest->terms,
                            .wish = catalog_terms_wish(catalog)};
    if (grant->wish.limits &&
        !terms_grant(basis_of(grant, manifest), grant->wish, &grant->encoded, st))
        return false;
    return add_to_change(grant, manifest, change, st);
}

static void tell_of(const struct grant *grant, const struct change *change) {
    if (change->policy)
        log_info("the store's retention is set",
                 LOG_NUMBER("seconds", grant->policy.age / CLOCK_SECOND),
                 LOG_NUMBER("bytes", grant->policy.size));
    if (change->terms.len && grant->terms->now.len)
        log_info("the tenants' retention is set", LOG_NUMBER("entries", grant->terms->now.len));
    if (grant->wish.limits)
        terms_tell_of_excess(grant->terms, grant->policy, grant->wish.limits);
}

void grant_end(struct grant *grant, struct catalog *catalog, const struct change *change,
               bool is_committed) {
    if (is_committed)
        tell_of(grant, change);
    finish(grant, catalog, is_committed);
}

bool grant_commit(struct catalog *catalog, struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    struct change change = {0};
    struct grant grant;
    bool ok = grant_begin(&grant, catalog, &generation->manifest, &change, st) &&
              commit_alone(catalog, &change, st);
    grant_end(&grant, catalog, &change, ok);
    generation_release(generation);
    return ok || st->code == STATUS_ABORTED; /* another process was first; the wishes stay open */
}

bool grant_check(struct catalog *catalog, struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    int64_t limit = catalog_policy(catalog).size;
    int64_t size = block_metas_size(&generation->manifest.blocks);
    for (size_t i = 0; i < generation->manifest.asides.len; i++)
        if (aside_is_retired(&generation->manifest.asides.at[i]))
            size += generation->manifest.asides.at[i].meta.size;
    bool is_new = limit && limit != generation->manifest.policy.size;
    generation_release(generation);
    return !is_new || limit >= size / LARGEST_CUT_IN_SIZE ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "--retention-size would delete over nine tenths of the store's %lld MiB for "
                       "good; if that is meant, lower it in steps",
                       (long long)(size >> 20));
}

bool grant_undo_cuts(struct catalog *catalog, const struct policy_wish *wish, struct policy *policy,
                     bool *has_restored_terms, struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    const struct manifest *manifest = &generation->manifest;
    struct grant grant = {.policy = policy_grant(catalog_policy(catalog), wish)};
    if (!wish->has_age)
        grant.policy.age = manifest_age_before_cut(manifest, grant.policy.age);
    struct change change = {0};
    bool ok = terms_restore(basis_of(&grant, manifest), &grant.encoded, st) &&
              add_to_change(&grant, manifest, &change, st) && commit_alone(catalog, &change, st);
    *policy = grant.policy;
    *has_restored_terms = grant.encoded.len;
    finish(&grant, catalog, ok);
    generation_release(generation);
    return ok;
}
