#include "store/maintain/retention.h"

#include "pkg/sys/log.h"

enum {
    TICKS = 100,              /* of the manifest's clock, in the time of the trash */
    LEAST_TO_FREE = 16 << 20, /* of a full disk at a time, or a quarter of the trash if more */
    LARGEST_CUT_IN_SIZE = 10, /* a mistaken unit is off by 1,000 */
};

static int compare_ends(const void *left, const void *right) { /* of blocks, or of asides */
    const struct block_meta *a = left, *b = right;
    return COMPARE(a->times.max, b->times.max);
}

struct plan {
    const struct manifest *manifest;
    struct policy policy;
    bool is_full;
    int64_t due; /* what was put in the trash up to this time on the clock has waited enough */

    struct change change;
    struct asides trash; /* as it would be, without limits */
    int64_t live_size;   /* of the blocks that stay */
    size_t deleted;
};

/* The newest block stays, however large it is, unless it is too old. */
static bool find_expired(struct plan *p, struct status *st) {
    const struct block_metas *blocks = &p->manifest->blocks;
    struct block_metas *out = &p->change.remove;
    for (size_t i = 0; i < blocks->len; i++)
        if (!vec_push(out, blocks->at[i], st))
            return false;
    vec_sort(out->at, out->len, sizeof *out->at, compare_ends);
    int64_t horizon = policy_horizon(p->policy), limit = p->policy.size;
    p->live_size = block_metas_size(blocks);
    for (out->len = 0; out->len < blocks->len; out->len++) {
        const struct block_meta *oldest = &out->at[out->len];
        bool is_too_large = limit && p->live_size > limit && out->len + 1 < blocks->len;
        if (oldest->times.max >= horizon && !is_too_large)
            break;
        p->live_size -= oldest->size;
        p->deleted += is_too_large;
        if (!is_too_large &&
            !vec_push(&p->trash, ((struct aside){*oldest, .reason = ASIDE_EXPIRED}), st))
            return false;
    }
    return true;
}

/* A block that the policy wants back is as good as live: only the size limit takes it. */
static bool plan_trash(struct plan *p, struct status *st) {
    const struct asides *asides = &p->manifest->asides;
    int64_t horizon = policy_horizon(p->policy), size = 0;
    for (size_t i = 0; i < asides->len; i++) {
        const struct aside *aside = &asides->at[i];
        if (aside_is_trash(aside) && !vec_push(&p->trash, *aside, st))
            return false;
    }
    vec_sort(p->trash.at, p->trash.len, sizeof *p->trash.at, compare_ends);
    for (size_t i = 0; i < p->trash.len; i++)
        size += p->trash.at[i].meta.size;
    int64_t excess = p->policy.size ? p->live_size + size - p->policy.size : 0;
    int64_t shortage = !p->is_full ? 0 : size / 4 > LEAST_TO_FREE ? size / 4 : LEAST_TO_FREE;
    int64_t freed = 0;
    for (size_t i = 0; i < p->trash.len; i++) {
        const struct aside *item = &p->trash.at[i];
        bool is_new = manifest_has_block(p->manifest, &item->meta.id);
        bool is_due = freed < shortage || (!is_new && item->since <= p->due);
        bool goes = freed < excess || (is_due && !aside_is_regretted(item, horizon));
        freed += goes ? item->meta.size : 0;
        p->deleted += goes;
        if (is_new != goes &&
            !vec_push(is_new ? &p->change.add_aside : &p->change.remove_aside, *item, st))
            return false;
    }
    return true;
}

/* Even the steady clock leaps where a virtual machine is resumed, so a long gap counts short. */
static void watch_clock(struct retention *r, const struct manifest *manifest) {
    int64_t now = clock_steady(), gap = now - r->looked_at, longest = 10 * CLOCK_MINUTE;
    if (!r->looked_at || manifest->clock != r->clock)
        r->waited = 0;
    else if (gap > 0)
        r->waited += gap < longest ? gap : longest;
    r->clock = manifest->clock;
    r->looked_at = now;
}

static void tell_policy(struct policy policy) {
    log_info("the store's retention is set", LOG_NUMBER("seconds", policy.age / CLOCK_SECOND),
             LOG_NUMBER("bytes", policy.size));
}

static bool carry_out(struct retention *r, struct catalog *catalog, struct plan *p,
                      struct status *st) {
    size_t trashed = p->change.add_aside.len;
    if (!(p->is_full && (p->deleted || p->change.policy)
              ? reserve_commit(&r->reserve, catalog, &p->change, st)
              : catalog_commit(catalog, &p->change, st)))
        return false;
    if (p->change.policy)
        tell_policy(p->policy);
    if (trashed)
        log_info("retention put blocks in the trash", LOG_NUMBER("blocks", trashed));
    if (p->deleted)
        log_info("retention deleted objects", LOG_NUMBER("objects", p->deleted),
                 LOG_TEXT("disk", p->is_full ? "full" : "not full"));
    return true;
}

static bool apply_once(struct retention *r, struct catalog *catalog, bool is_full,
                       struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    const struct manifest *manifest = &generation->manifest;
    watch_clock(r, manifest);
    struct plan p = {manifest, catalog_policy(catalog), is_full,
                     r->clock + r->waited - r->trash_time,
                     .change = {manifest->generation, .clock = r->clock, .waited = r->waited}};
    if (!policy_equal(p.policy, manifest->policy))
        p.change.policy = &p.policy;
    bool ok = find_expired(&p, st) && plan_trash(&p, st);
    bool is_tick_due = p.trash.len && r->waited >= r->trash_time / TICKS;
    if (ok && (change_has_objects(&p.change) || p.change.policy || is_tick_due))
        ok = carry_out(r, catalog, &p, st);
    if (ok)
        catalog_close_wish(catalog);
    change_release(&p.change);
    vec_release(&p.trash);
    generation_release(generation);
    return ok || st->code == STATUS_ABORTED; /* another process was first */
}

bool retention_apply(struct retention *r, struct catalog *catalog, bool has_room,
                     struct status *st) {
    const struct bucket *bucket = catalog_options(catalog)->bucket;
    bool was_full = bucket_times_full(bucket) != r->times_full;
    r->reserve.is_measured &= !was_full; /* a seal may have used it */
    bool ok = apply_once(r, catalog, was_full, st);
    if (!ok && !was_full && bucket_times_full(bucket) != r->times_full)
        ok = apply_once(r, catalog, true, st);
    struct status ignored; /* deleting may be just what lets the rest succeed next time */
    ok &= catalog_empty_garbage(catalog, ok ? st : &ignored);
    if (ok)
        r->times_full = bucket_times_full(bucket);
    if (ok && has_room && !catalog_is_shared(catalog))
        reserve_keep(&r->reserve, catalog);
    return ok;
}

bool retention_commit_wish(struct catalog *catalog, struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    struct policy policy = catalog_policy(catalog);
    bool is_granted = policy_equal(policy, generation->manifest.policy);
    generation_release(generation);
    if (!is_granted) {
        if (!catalog_commit(catalog, &(struct change){.policy = &policy}, st))
            return false;
        tell_policy(policy);
    }
    catalog_close_wish(catalog);
    return true;
}

bool retention_check_wish(struct catalog *catalog, struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    int64_t limit = catalog_policy(catalog).size;
    int64_t size = block_metas_size(&generation->manifest.blocks);
    for (size_t i = 0; i < generation->manifest.asides.len; i++)
        if (generation->manifest.asides.at[i].reason == ASIDE_EXPIRED)
            size += generation->manifest.asides.at[i].meta.size;
    bool is_new = limit && limit != generation->manifest.policy.size;
    generation_release(generation);
    return !is_new || limit >= size / LARGEST_CUT_IN_SIZE ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "--retention-size would delete over nine tenths of the store's %lld MiB for "
                       "good; if that is meant, lower it in steps",
                       (long long)(size >> 20));
}
