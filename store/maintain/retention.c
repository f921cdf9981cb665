#include "store/maintain/retention.h"

#include "pkg/sys/log.h"
#include "store/catalog/grant.h"
#include "store/maintain/expiry.h"

enum {
    TICKS = 100,              /* of the manifest's clock, in the time of the trash */
    LEAST_TO_FREE = 16 << 20, /* of a full disk at a time, or a quarter of the trash if more */

};

struct plan {
    const struct manifest *manifest;
    bool is_full;
    int64_t due; /* what was put in the trash up to this time on the clock has waited enough */

    struct grant grant;
    struct change change;
    struct asides trash; /* before anything is deleted from it */
    int64_t live_size;   /* of the blocks that stay */
    struct str flooder;
    size_t deleted;
};

static bool find_expired(struct plan *p, struct status *st) {
    struct expiry expiry = {&p->change.remove, .trash = &p->trash};
    if (!expiry_find(p->manifest, p->grant.policy, p->grant.terms, &expiry, st))
        return false;
    p->live_size = expiry.live_size;
    p->flooder = expiry.flooder;
    p->deleted = p->change.remove.len - p->trash.len;
    return true;
}

struct ranked {
    struct aside aside;
    int64_t held; /* by its tenant, live and in the trash */
};

static int compare_ranks(const void *left, const void *right) {
    const struct ranked *a = left, *b = right;
    if (a->held != b->held)
        return COMPARE(b->held, a->held);
    return COMPARE(a->aside.meta.times.max, b->aside.meta.times.max);
}

/* Sorts the trash into the order in which it is emptied early: see retention.h. */
static bool sort_trash(struct plan *p, struct status *st) {
    struct aside *trash = p->trash.at;
    struct ranked *ranks = mem_array(p->trash.len, sizeof *ranks, st);
    if (!ranks)
        return false;
    vec_sort(trash, p->trash.len, sizeof *trash, block_meta_compare);
    for (size_t first = 0, end = 0; first < p->trash.len;) {
        struct str tenant = trash[first].meta.tenant;
        int64_t held = manifest_size_of(p->manifest, tenant);
        for (; end < p->trash.len && str_equal(trash[end].meta.tenant, tenant); end++)
            held += manifest_has_block(p->manifest, &trash[end].meta.id) ? 0 : trash[end].meta.size;
        for (; first < end; first++)
            ranks[first] = (struct ranked){trash[first], held};
    }
    vec_sort(ranks, p->trash.len, sizeof *ranks, compare_ranks);
    for (size_t i = 0; i < p->trash.len; i++)
        trash[i] = ranks[i].aside;
    mem_free(ranks);
    return true;
}

static bool is_regretted(const struct plan *p, const struct aside *aside) {
    struct policy own = terms_policy(p->grant.terms, p->grant.policy, aside->meta.tenant);
    return aside_is_regretted(aside, policy_horizon(own));
}

/* A block that the policy wants back is as good as live: only the size limit takes it. */
static bool plan_trash(struct plan *p, struct status *st) {
    const struct asides *asides = &p->manifest->asides;
    int64_t limit = p->grant.policy.size, size = 0;
    for (size_t i = 0; i < asides->len; i++) {
        const struct aside *aside = &asides->at[i];
        if (aside_is_trash(aside) && !vec_push(&p->trash, *aside, st))
            return false;
    }
    if (!sort_trash(p, st))
        return false;
    for (size_t i = 0; i < p->trash.len; i++)
        size += p->trash.at[i].meta.size;
    int64_t excess = limit ? p->live_size + size - limit : 0;
    int64_t shortage = !p->is_full ? 0 : size / 4 > LEAST_TO_FREE ? size / 4 : LEAST_TO_FREE;
    int64_t freed = 0;
    for (size_t i = 0; i < p->trash.len; i++) {
        const struct aside *item = &p->trash.at[i];
        bool is_new = manifest_has_block(p->manifest, &item->meta.id);
        bool is_due = freed < shortage || (!is_new && item->since <= p->due);
        bool goes = freed < excess || (is_due && !is_regretted(p, item));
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

static bool carry_out(struct retention *r, struct catalog *catalog, struct plan *p,
                      struct status *st) {
    size_t trashed = p->change.add_aside.len;
    if (!(p->is_full && (p->deleted || change_sets_retention(&p->change))
              ? reserve_commit(&r->reserve, catalog, &p->change, st)
              : catalog_commit(catalog, &p->change, st)))
        return false;
    if (trashed)
        log_info("retention put blocks in the trash", LOG_NUMBER("blocks", trashed));
    if (p->deleted)
        log_info("retention deleted objects", LOG_NUMBER("objects", p->deleted),
                 LOG_TEXT("disk", p->is_full ? "full" : "not full"));
    static struct log_limit budget;
    if (p->flooder.len && log_allowed(&budget))
        log_warn("a tenant floods, so --retention-size deletes its recent profiles",
                 LOG_STR("tenant", p->flooder));
    return true;
}

static bool apply_once(struct retention *r, struct catalog *catalog, bool is_full,
                       struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    const struct manifest *manifest = &generation->manifest;
    watch_clock(r, manifest);
    struct plan p = {manifest, is_full, r->clock + r->waited - r->trash_time,
                     .change = {manifest->generation, .clock = r->clock, .waited = r->waited}};
    bool ok = grant_begin(&p.grant, catalog, manifest, &p.change, st) && find_expired(&p, st) &&
              plan_trash(&p, st);
    bool is_tick_due = p.trash.len && r->waited >= r->trash_time / TICKS;
    if (ok && (change_has_objects(&p.change) || change_sets_retention(&p.change) || is_tick_due))
        ok = carry_out(r, catalog, &p, st);
    grant_end(&p.grant, catalog, &p.change, ok);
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
