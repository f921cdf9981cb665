#include "store/maintain/expiry.h"

enum { FLOOD_FRACTION = 10 };

/* One tenant's blocks that stay so far, by their ends. */
struct holding {
    const struct block_meta *oldest, *end;
    int64_t size, recent_size;
};

struct search {
    struct expiry *out;
    int64_t yesterday;
    struct block_metas blocks;
    VEC(struct holding) holdings;
};

static int compare_blocks(const void *left, const void *right) {
    const struct block_meta *a = left, *b = right;
    int order = str_compare(a->tenant, b->tenant);
    return order ? order : COMPARE(a->times.max, b->times.max);
}

static int64_t recent_size(const struct search *s, const struct block_meta *block) {
    return block->times.min / 2 + block->times.max / 2 >= s->yesterday ? block->size : 0;
}

static bool list_holdings(struct search *s, const struct block_metas *blocks, struct status *st) {
    for (size_t i = 0; i < blocks->len; i++)
        if (!vec_push(&s->blocks, blocks->at[i], st))
            return false;
    vec_sort(s->blocks.at, s->blocks.len, sizeof *s->blocks.at, compare_blocks);
    for (size_t i = 0; i < s->blocks.len; i++) {
        const struct block_meta *block = &s->blocks.at[i];
        if ((!i || !str_equal(block[-1].tenant, block->tenant)) &&
            !vec_push(&s->holdings, ((struct holding){.oldest = block}), st))
            return false;
        struct holding *holding = &s->holdings.at[s->holdings.len - 1];
        holding->end = block + 1;
        holding->size += block->size;
        holding->recent_size += recent_size(s, block);
    }
    return true;
}

static bool remove_oldest(struct search *s, struct holding *holding, struct status *st) {
    const struct block_meta *block = holding->oldest++;
    holding->size -= block->size;
    holding->recent_size -= recent_size(s, block);
    s->out->live_size -= block->size;
    return vec_push(s->out->removed, *block, st);
}

static bool keep_to_terms(struct search *s, struct holding *holding, struct policy own,
                          struct status *st) {
    int64_t horizon = policy_horizon(own);
    while (holding->oldest < holding->end) {
        bool is_too_old = holding->oldest->times.max < horizon;
        if (!is_too_old &&
            !(own.size && holding->size > own.size && holding->oldest + 1 < holding->end))
            break;
        struct aside aside = {*holding->oldest,
                              .reason = is_too_old ? ASIDE_EXPIRED : ASIDE_EVICTED};
        if (!vec_push(s->out->trash, aside, st) || !remove_oldest(s, holding, st))
            return false;
    }
    return true;
}

static bool floods(const struct holding *holding, const struct holding *largest, int64_t limit) {
    return holding->size > limit / FLOOD_FRACTION && holding->recent_size > holding->size / 2 &&
           holding->recent_size / 2 > largest->recent_size;
}

static struct holding *choose_payer(const struct search *s, int64_t limit) {
    struct holding *first = s->holdings.at, *end = first + s->holdings.len;
    struct holding *largest = first, *flooder = NULL;
    for (struct holding *other = first; other < end; other++)
        if (other->size > largest->size)
            largest = other;
    for (struct holding *other = first; other < end; other++)
        if (floods(other, largest, limit) && (!flooder || other->size > flooder->size))
            flooder = other;
    if (!flooder)
        return largest;
    s->out->flooder = flooder->oldest->tenant;
    return flooder;
}

static bool keep_to_size(struct search *s, int64_t limit, size_t count, struct status *st) {
    for (; limit && s->out->live_size > limit && count > 1; count--)
        if (!remove_oldest(s, choose_payer(s, limit), st))
            return false;
    return true;
}

bool expiry_find(const struct manifest *manifest, struct policy store, const struct terms *terms,
                 struct expiry *out, struct status *st) {
    struct search s = {out, .yesterday = clock_unix() - CLOCK_DAY};
    out->live_size = block_metas_size(&manifest->blocks);
    bool ok = list_holdings(&s, &manifest->blocks, st);
    for (size_t i = 0; ok && i < s.holdings.len; i++) {
        struct holding *holding = &s.holdings.at[i];
        ok = keep_to_terms(&s, holding, terms_policy(terms, store, holding->oldest->tenant), st);
    }
    ok = ok && keep_to_size(&s, store.size, s.blocks.len - out->removed->len, st);
    vec_release(&s.holdings);
    vec_release(&s.blocks);
    return ok;
}

bool expiry_has_room_for(const struct manifest *manifest, struct policy store,
                         const struct aside *aside) {
    const struct block_meta *block = &aside->meta;
    if (aside->reason != ASIDE_EVICTED)
        return false;
    struct policy own = terms_policy(&manifest->terms, store, block->tenant);
    if (!aside_is_within(aside, policy_horizon(own)))
        return false;
    if (!own.size)
        return true;
    int64_t room = own.size - manifest_size_of(manifest, block->tenant) - block->size;
    for (size_t i = 0; room >= 0 && i < manifest->asides.len; i++) {
        const struct aside *other = &manifest->asides.at[i];
        if (other != aside && other->reason == ASIDE_EVICTED &&
            other->meta.times.max >= block->times.max &&
            str_equal(other->meta.tenant, block->tenant))
            room -= other->meta.size;
    }
    return room >= 0;
}
