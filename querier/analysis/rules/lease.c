#include "querier/analysis/rules/lease.h"

#include "pkg/base/clock.h"
#include "pkg/base/hash.h"

#define HOLDER "holder"
#define FOR_EVER INT64_MAX

static const struct document_kind kind = {"rule-lease", SIZE_MAX, SIZE_MAX};

void lease_init(struct lease *lease, struct bucket *bucket, struct str tenant, int64_t term) {
    *lease = (struct lease){bucket, tenant, .term = term};
    hash_random(&lease->self, sizeof lease->self);
    lease->taken = clock_unix();
    lease->held_until = bucket && bucket_is_shared(bucket) ? 0 : FOR_EVER;
}

bool lease_is_held(const struct lease *lease) {
    return clock_steady() < lease->held_until;
}

static struct str name_of(const struct lease *lease) {
    return str_bytes(&lease->self, sizeof lease->self);
}

static bool is_ours(const struct lease *lease, const struct document *document) {
    const struct document_entry *holder = document_find(document, STR(HOLDER));
    return holder && str_equal(holder->value, name_of(lease));
}

struct bid {
    struct lease *lease;
    bool was_ours, has_won;
};

static bool has_run_out(struct lease *lease, const struct document *document) {
    if (document->changes[0] != lease->seen) {
        lease->seen = document->changes[0];
        lease->seen_at = clock_steady();
    }
    return clock_steady() - lease->seen_at >= lease->term;
}

static bool make_bid(void *arg, struct document *document, struct status *st) {
    struct bid *bid = arg;
    bid->was_ours = is_ours(bid->lease, document);
    bid->has_won = bid->was_ours || !document->len || has_run_out(bid->lease, document);
    return !bid->has_won || document_set(document, STR(HOLDER), name_of(bid->lease), st);
}

static bool change(const struct lease *lease, document_edit *edit, void *arg, struct status *st) {
    struct arena arena = {0};
    bool ok = document_change(lease->bucket, &kind, lease->tenant, &arena, edit, arg, st);
    arena_release(&arena);
    return ok;
}

bool lease_renew(struct lease *lease, struct status *st) {
    if (lease->held_until == FOR_EVER)
        return true;
    struct bid bid = {.lease = lease};
    int64_t began = clock_steady();
    if (!change(lease, make_bid, &bid, st))
        return false;
    if (bid.has_won && !(bid.was_ours && lease_is_held(lease)))
        lease->taken = clock_unix();
    lease->held_until = bid.has_won ? began + lease->term : 0;
    return true;
}

static bool remove_holder(void *lease, struct document *document, struct status *st) {
    (void)st;
    if (is_ours(lease, document))
        (void)document_remove(document, STR(HOLDER));
    return true;
}

bool lease_give_up(struct lease *lease, struct status *st) {
    if (lease->held_until == FOR_EVER || !lease_is_held(lease))
        return true;
    lease->held_until = 0;
    return change(lease, remove_holder, lease, st);
}
