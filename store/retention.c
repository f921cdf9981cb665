/* Retention drops whole blocks, and their symbols with them. Queries are clamped to the age limit,
 * so a block that is only partly too old does no harm while it waits. */
#include "store/internal.h"

static int compare_ends(const void *left, const void *right) {
    const struct block_meta *a = left, *b = right;
    return COMPARE(a->times.max, b->times.max);
}

/* The newest block stays, however large it is. */
static bool find_expired(const struct store *store, const struct block_metas *blocks,
                         struct block_metas *out, struct status *st) {
    uint64_t size = 0, limit = store->options.retention_size;
    for (size_t i = 0; i < blocks->len; i++) {
        size += (uint64_t)blocks->at[i].size;
        if (!vec_push(out, blocks->at[i], st))
            return false;
    }
    vec_sort(out->at, out->len, sizeof *out->at, compare_ends);
    int64_t horizon = store_horizon(store);
    for (out->len = 0; out->len < blocks->len; size -= (uint64_t)out->at[out->len++].size)
        if (out->at[out->len].times.max >= horizon &&
            (!limit || size <= limit || out->len + 1 == blocks->len))
            break;
    return true;
}

bool retention_apply(struct store *store, struct status *st) {
    struct view *view = view_acquire(store);
    struct change change = {0};
    bool ok = find_expired(store, &view->manifest.blocks, &change.remove, st) &&
              (!change.remove.len || commit_change(store, &change, st));
    if (ok && change.remove.len)
        log_info("retention dropped blocks", LOG_NUMBER("blocks", change.remove.len));
    vec_release(&change.remove);
    view_release(store, view);
    return ok || st->code == STATUS_ABORTED;
}
