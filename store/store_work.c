/* The work of looking after a store, whether a chore or an operator asks for it. */
#include "store/catalog/grant.h"
#include "store/maintain/delete.h"
#include "store/maintain/sweep.h"
#include "store/maintain/undelete.h"
#include "store/maintain/verify.h"
#include "store/store.h"
#include "store/store_state.h"

bool store_ready(struct store *store, struct status *st) {
    if (!health_check(catalog_health(store->catalog), st) || !writer_check(store->writer, st) ||
        !sealer_check(store->sealer, st)) {
        st->code = STATUS_UNAVAILABLE;
        return false;
    }
    bool only_answers = has_chores(&store->options) && !changes_anything(&store->options);
    if (only_answers && !store->is_warm)
        return status_fail(st, STATUS_UNAVAILABLE, "the open logs are still being read");
    return true;
}

static bool seal_due(void *sealer, struct status *st) {
    return sealer_run(sealer, false, st);
}

static bool seal_all(void *sealer, struct status *st) {
    return sealer_run(sealer, true, st);
}

bool store_seal_due(struct store *store, struct status *st) {
    return writer_seal(store->writer, seal_due, store->sealer, st);
}

bool store_seal_own(struct store *store, struct status *st) {
    writer_close_head(store->writer);
    return store_seal_due(store, st);
}

bool store_seal(struct store *store, struct status *st) {
    if (!catalog_reload(store->catalog, st))
        return false;
    writer_close_head(store->writer);
    return writer_seal(store->writer, seal_all, store->sealer, st);
}

bool store_compact(struct store *store, bool whole, const struct progress *progress,
                   struct status *st) {
    return compactor_merge(store->compactor, whole, progress, st);
}

/* Deleting comes first, as the checkpoint may need the room. */
static bool finish_work(struct store *store, struct status *st) {
    return catalog_empty_garbage(store->catalog, st) &&
           (!changes_anything(&store->options) || catalog_checkpoint(store->catalog, st));
}

bool store_tidy(struct store *store, struct status *st) {
    struct status later;
    bool ok = store->options.compacts ? compactor_tidy(store->compactor, store_ready(store, &later),
                                                       &store->until_closing, st)
                                      : grant_commit(store->catalog, st);
    if (store->options.compacts)
        ok &= undelete_strays(store->catalog, store->sealer, &store->strays, &store->until_closing,
                              ok ? st : &later);
    return finish_work(store, ok ? st : &later) && ok;
}

/* Deleting condemns all that is unlisted, so what that holds is first made live. */
bool store_delete(struct store *store, const struct selection *selection,
                  const struct progress *progress, uint64_t *rows, struct status *st) {
    return store_seal(store, st) && sweep(store->catalog, INT64_MAX, st) &&
           undelete_strays(store->catalog, store->sealer, &store->strays, progress, st) &&
           compactor_delete(store->compactor, selection, progress, rows, st) &&
           (finish_work(store, st) ||
            status_wrap(st, "the rows are deleted, but run this again to make that final"));
}

bool store_count_aside(struct store *store, const struct selection *selection,
                       struct aside_toll *out, struct status *st) {
    return delete_count_aside(store->catalog, selection, out, st);
}

bool store_undelete(struct store *store, const struct policy_wish *wish, struct recovery *recovery,
                    const struct progress *progress, struct status *st) {
    return undelete_all(store->catalog, store->sealer, wish, recovery, progress, st) &&
           finish_work(store, st);
}

/* A server seals its head first, so that what it has acknowledged is checked as it is stored. */
bool store_verify(struct store *store, struct verification *verification,
                  const struct progress *progress, struct status *st) {
    if (has_chores(&store->options) && store->options.writes)
        (void)store_seal_own(store, st); /* damage may be why it fails */
    return verify_all(store->catalog, store->follower, store->sealer, verification, progress, st) &&
           (!verification->drop_damaged ||
            (compactor_readmit_owed(store->compactor, progress, st) && finish_work(store, st)));
}

bool store_inspect(struct store *store, struct inventory *inventory, struct status *st) {
    return inventory_take(store->catalog, inventory, st);
}
