/* The store: a source (source/source.h) that can also be written. Any thread may call anything,
 * except that store_close runs alone. docs/storage-format.md has the formats and the protocol. */
#ifndef STORE_STORE_H
#define STORE_STORE_H
#include "store/head/profile.h"
#include "store/maintain/inventory.h"
#include "store/maintain/rebuild.h"
#include "store/maintain/verification.h"
#include "store/store_options.h"

struct limits;
struct store;

size_t store_cache_size(const struct store_options *options); /* with its default */

struct store *store_open(const struct store_options *options, struct status *st);

/* Until this is called, the options' retention is not stored, and the chores remove nothing. So a
 * process that fails to start does no harm. */
void store_begin_upkeep(struct store *store);

/* Seals the head if it can; what it cannot seal is safe in the log. Accepts NULL. */
void store_close(struct store *store);

/* Whether reads work and, if it takes pushes, writes. Cheap enough for a probe. */
bool store_ready(struct store *store, struct status *st);

/* Has the store remember the retention that these give tenants, once its upkeep has begun. A store
 * that changes nothing passes them over. `is_edit` is whether they replace others of this process.
 */
void store_follow_limits(struct store *store, struct limits *limits, bool is_edit);

struct store_horizon {
    int64_t time;    /* before which retention keeps nothing; INT64_MIN if it keeps all */
    bool is_tenants; /* it is from a limits file */
};

struct store_horizon store_horizon(const struct store *store, struct str tenant);

int64_t store_size_of(const struct store *store, struct str tenant); /* its live blocks */

/* For queries. It lasts as long as the store. */
struct source *store_source(struct store *store);

/* The same, with the rows that are past the horizon but not yet in the trash. */
struct source *store_whole_source(struct store *store);

/* Stores all of them or none, and returns once they are durable and visible. A passing fault is
 * STATUS_UNAVAILABLE, and a row whose total overflows is STATUS_INVALID_ARGUMENT. Profiles that
 * could not be sealed within the memory limit are STATUS_OUT_OF_RANGE. */
bool store_write(struct store *store, struct str tenant, const struct store_profile *profiles,
                 size_t count, struct status *st);

/* The same for rows of another store. Each copy costs a pass over all of its symbols. */
bool store_write_copies(struct store *store, struct str tenant, const struct store_copy *copies,
                        size_t count, struct status *st);

/* The rest is what an operator asks of a store with a bucket. The background chores do the same
 * work. */

/* Closes and seals every log, other processes' too; their writers start new ones. */
bool store_seal(struct store *store, struct status *st);

/* Closes this process's head, and seals it and whatever else is due. */
bool store_seal_own(struct store *store, struct status *st);

/* Merges blocks until no merge is due. With `whole`, each day is taken to have settled. */
bool store_compact(struct store *store, bool whole, const struct progress *progress,
                   struct status *st);

/* Stores the options' retention, and deletes what was replaced and is past its grace. A store that
 * compacts applies retention first. */
bool store_tidy(struct store *store, struct status *st);

/* Removes, in one commit, every row of the selection's tenants, series and times that was
 * acknowledged before the call, with its share of the rollups and the symbols that only it used.
 * Nothing brings them back. */
bool store_delete(struct store *store, const struct selection *selection,
                  const struct progress *progress, uint64_t *rows, struct status *st);

/* What store_delete would take from the trash and the quarantine. */
bool store_count_aside(struct store *store, const struct selection *selection,
                       struct aside_toll *out, struct status *st);

/* Brings back what is in the trash, and what is sound again of the quarantine: see undelete.h. */
bool store_undelete(struct store *store, const struct policy_wish *wish, struct recovery *recovery,
                    const struct progress *progress, struct status *st);

/* Reads every byte, and adds every rollup up again. Damage is reported, and is no failure. */
bool store_verify(struct store *store, struct verification *verification,
                  const struct progress *progress, struct status *st);

bool store_inspect(struct store *store, struct inventory *inventory, struct status *st);

/* For tests and benchmarks, which look at the manifest and the blocks. */
struct catalog *store_catalog(struct store *store);
#endif
