/* What an operator asks of a store with a bucket. The background chores do the same work. */
#ifndef STORE_ADMIN_H
#define STORE_ADMIN_H
#include "store/maintain/inventory.h"
#include "store/maintain/verify.h"
#include "store/store.h"

/* Closes and seals every log, other processes' too; their writers start new ones. */
bool store_seal(struct store *store, struct status *st);

/* Closes this process's head, and seals it and whatever else is due. */
bool store_seal_own(struct store *store, struct status *st);

/* Merges blocks until no merge is due. With `whole`, each day is taken to have settled. */
bool store_compact(struct store *store, bool whole, const struct progress *progress,
                   struct status *st);

/* Deletes what is no longer listed and past its grace. A store that compacts applies retention
 * first. */
bool store_tidy(struct store *store, struct status *st);

/* Removes, in one commit, every row of the selection's tenants, series and times that was
 * acknowledged before the call, with its share of the rollups and the symbols that only it used. */
bool store_delete(struct store *store, const struct selection *selection,
                  const struct progress *progress, uint64_t *rows, struct status *st);

/* Reads every byte, and adds every rollup up again. Damage is reported, and is no failure. */
bool store_verify(struct store *store, struct verification *verification,
                  const struct progress *progress, struct status *st);

bool store_inspect(struct store *store, struct inventory *inventory, struct status *st);

/* For tests and benchmarks, which look at the manifest and the blocks. */
struct catalog *store_catalog(struct store *store);
#endif
