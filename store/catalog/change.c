#include "store/catalog/change.h"

void change_release(struct change *change) {
    vec_release(&change->add);
    vec_release(&change->remove);
    vec_release(&change->add_aside);
    vec_release(&change->remove_aside);
}

bool change_has_objects(const struct change *change) {
    return change->add.len || change->remove.len || change->add_aside.len ||
           change->remove_aside.len;
}

/* Whether a block that was not searched could have rows of this one. */
static bool has_new_rival(const struct block_meta *block, const struct manifest *searched,
                          const struct manifest *manifest) {
    struct block_list others = manifest_blocks_of(manifest, block->tenant);
    for (size_t i = 0; i < others.len; i++)
        if (time_range_meets(block->times, others.at[i]->times) &&
            !manifest_has_block(searched, &others.at[i]->id))
            return true;
    return false;
}

static bool asides_are_as_assumed(const struct change *change, const struct manifest *manifest) {
    for (size_t i = 0; i < change->remove_aside.len; i++) {
        const struct aside *assumed = &change->remove_aside.at[i];
        const struct aside *found = manifest_find_aside(manifest, &assumed->meta.id);
        if (!found || found->reason != assumed->reason)
            return false;
    }
    for (size_t i = 0; i < change->add_aside.len; i++) {
        const struct aside *aside = &change->add_aside.at[i];
        if (aside->reason == ASIDE_UNLISTED && manifest_mentions(manifest, &aside->meta.id))
            return false;
    }
    return true;
}

bool change_is_possible(const struct change *change, const struct manifest *manifest) {
    if ((change->generation && change->generation < manifest->epoch) ||
        (change->remove_log && !manifest_has_log(manifest, change->remove_log)))
        return false;
    for (size_t i = 0; i < change->remove.len; i++)
        if (!manifest_has_block(manifest, &change->remove.at[i].id))
            return false;
    for (size_t i = 0; change->searched && i < change->add.len; i++)
        if (has_new_rival(&change->add.at[i], change->searched, manifest))
            return false;
    return asides_are_as_assumed(change, manifest);
}

static bool apply_to_logs(const struct change *change, const struct manifest *from,
                          struct manifest *next, struct status *st) {
    for (size_t i = 0; i < from->logs.len; i++)
        if ((!change->remove_log || !hash128_equal(change->remove_log, &from->logs.at[i].id)) &&
            !vec_push(&next->logs, from->logs.at[i], st))
            return false;
    return !change->add_log || vec_push(&next->logs, *change->add_log, st);
}

static bool apply_to_blocks(const struct change *change, const struct manifest *from,
                            struct manifest *next, struct status *st) {
    bool *removed = mem_array(from->blocks.len, sizeof *removed, st);
    bool ok = removed && vec_reserve(&next->blocks, from->blocks.len + change->add.len, st);
    for (size_t i = 0; ok && i < change->remove.len; i++)
        removed[manifest_find_block(from, &change->remove.at[i].id) - from->blocks.at] = true;
    for (size_t i = 0; ok && i < from->blocks.len; i++)
        if (!removed[i])
            next->blocks.at[next->blocks.len++] = from->blocks.at[i];
    for (size_t i = 0; ok && i < change->add.len; i++)
        next->blocks.at[next->blocks.len++] = change->add.at[i];
    mem_free(removed);
    return ok;
}

static bool apply_to_asides(const struct change *change, const struct manifest *from,
                            struct manifest *next, struct status *st) {
    bool *removed = mem_array(from->asides.len, sizeof *removed, st);
    bool ok = removed && vec_reserve(&next->asides, from->asides.len + change->add_aside.len, st);
    for (size_t i = 0; ok && i < change->remove_aside.len; i++)
        removed[manifest_find_aside(from, &change->remove_aside.at[i].meta.id) - from->asides.at] =
            true;
    for (size_t i = 0; ok && i < from->asides.len; i++)
        if (!removed[i])
            next->asides.at[next->asides.len++] = from->asides.at[i];
    for (size_t i = 0; ok && i < change->add_aside.len; i++) {
        next->asides.at[next->asides.len] = change->add_aside.at[i];
        next->asides.at[next->asides.len++].since = next->clock;
    }
    mem_free(removed);
    return ok;
}

/* Setting something aside moves the clock by 1. That voids the time that other processes have
 * waited but not yet committed, which must not count for the new arrival. */
static int64_t next_clock(const struct change *change, const struct manifest *from) {
    return from->clock + (from->clock == change->clock ? change->waited : 0) +
           (change->add_aside.len != 0);
}

bool change_apply(const struct change *change, const struct manifest *from, struct manifest *to,
                  struct status *st) {
    int64_t generation = (int64_t)((uint64_t)from->generation + 1);
    bool advances = change->advance_epoch || change->deletes || change_sets_retention(change);
    struct manifest next = {.generation = generation,
                            .epoch = advances ? generation : from->epoch,
                            .policy = change->policy ? *change->policy : from->policy,
                            .deleted = change->deletes ? generation : from->deleted,
                            .clock = next_clock(change, from),
                            .shortened_to = from->shortened_to,
                            .former_age = from->former_age,
                            .encoded_terms =
                                change->terms.len ? change->terms : from->encoded_terms};
    if (limit_keeps_more(from->policy.age, next.policy.age)) {
        int64_t horizon = policy_horizon(next.policy);
        next.shortened_to = horizon > 0 ? horizon : 0;
        next.former_age = manifest_age_before_cut(from, from->policy.age);
    }
    bool ok = apply_to_logs(change, from, &next, st) && apply_to_blocks(change, from, &next, st) &&
              apply_to_asides(change, from, &next, st) && manifest_make(&next, to, st);
    manifest_release(&next);
    return ok;
}
