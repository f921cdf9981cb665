/* Which blocks and heads are live, as far as this process knows. Any thread.
 *
 * - The catalog is a chain of generations, each one manifest with a head for each of its logs. A
 *   generation never changes, and lasts while anyone holds it.
 * - The newest generation only moves forward. A manifest that is missing, or older than one seen
 *   before, is STATUS_DATA_LOSS: going on would acknowledge pushes into a log that is not listed,
 *   and sweep away blocks that are.
 * - A log has one head in a process, which its generations share. Only a copy that failed for want
 *   of memory is replaced, by an empty one.
 * - An object is deleted only when no generation that is held lists it, and its grace is over.
 *
 * The catalog's locks are its own. It calls nothing above it, and holds none of them on return. */
#ifndef STORE_CATALOG_CATALOG_H
#define STORE_CATALOG_CATALOG_H
#include "store/block/block.h"
#include "store/catalog/catalog_options.h"
#include "store/catalog/garbage.h"
#include "store/catalog/health.h"

struct catalog;

/* Reads the manifest, or creates it in an empty bucket. It reads no log. */
struct catalog *catalog_open(const struct catalog_options *options, struct status *st);
void catalog_close(struct catalog *catalog); /* once no generation is held; accepts NULL */

const struct catalog_options *catalog_options(const struct catalog *catalog);
struct garbage *catalog_garbage(struct catalog *catalog);

/* A wish is a retention that this process was given, and that is not committed yet: see grant.h. */

/* The manifest's policy, overlaid by the options' wish while that is open. */
struct policy catalog_policy(struct catalog *catalog);

/* The catalog keeps a reference to the latest limits, and gives one to whoever gets the wish. */
void catalog_wish_terms(struct catalog *catalog, struct terms_wish wish);
struct terms_wish catalog_terms_wish(struct catalog *catalog);

/* Follows a commit. Ends the options' wish, and the terms' wish if that is still `wish`. */
void catalog_close_wishes(struct catalog *catalog, struct terms_wish wish);

/* Whether its bucket is an object store, which other processes use too. */
bool catalog_is_shared(const struct catalog *catalog);

/* For reading its objects, and a block of the manifest. */
struct fetcher catalog_fetcher(const struct catalog *catalog);
struct block catalog_block(const struct catalog *catalog, const struct block_meta *meta);

struct generation {
    struct manifest manifest;
    struct head **heads; /* one for each of its logs */

    struct catalog *catalog;
    size_t references;        /* under the catalog's lock, as is the next */
    struct generation *older; /* the next that is still held */
};

struct generation *catalog_acquire(struct catalog *catalog); /* the newest */
void generation_release(struct generation *generation);      /* accepts NULL */

/* A copy of the newest manifest, for long work: holding a generation would keep its heads in memory
 * and its replaced blocks in the bucket. Release the copy either way. */
bool catalog_copy_manifest(struct catalog *catalog, struct manifest *out, struct status *st);

/* The newest generation, and how much of each head was visible at the same moment. */
struct catalog_snapshot {
    struct generation *generation;
    int64_t fresh_as_of; /* see catalog_mark_fresh */
    uint32_t visible[];
};

struct catalog_snapshot *catalog_snapshot(struct catalog *catalog, struct status *st);
void catalog_snapshot_release(struct catalog_snapshot *snapshot); /* accepts NULL */

/* Reads the manifest, but no log. */
bool catalog_reload(struct catalog *catalog, struct status *st);

/* Whether the log or block was listed when the manifest was last read. A manifest that is lost
 * lists no log. */
bool catalog_lists_log(struct catalog *catalog, const struct head *head);
bool catalog_lists_block(struct catalog *catalog, const struct hash128 *id);

/* STATUS_ABORTED says that the change is no longer possible; the catalog is then newer. What the
 * change removes goes to the garbage. What stays in its lists of additions is not listed, and is
 * the caller's to use again or to abandon. */
bool catalog_commit(struct catalog *catalog, struct change *change, struct status *st);

/* Puts the blocks that the change was to add in the garbage, and releases it. */
void catalog_abandon(struct catalog *catalog, struct change *change);

/* A head for this process to write. Its log is then either committed or abandoned. */
struct head *catalog_new_head(struct catalog *catalog, struct status *st);
bool catalog_add_head(struct catalog *catalog, struct head *head, struct status *st);
void catalog_abandon_log(struct catalog *catalog, const struct head *head);

/* Writes the checkpoint, at the first call and after each commit that called for one. */
bool catalog_checkpoint(struct catalog *catalog, struct status *st);

/* Deletes what is due. */
bool catalog_empty_garbage(struct catalog *catalog, struct status *st);

/* Says that every copy of `followed` has all that was acknowledged at `moment`, on the steady
 * clock. It counts, and is true, only if the newest generation has no other copy. */
bool catalog_mark_fresh(struct catalog *catalog, const struct generation *followed, int64_t moment);
int64_t catalog_fresh_as_of(struct catalog *catalog); /* INT64_MIN at first */

/* Of reading the manifest and the logs. */
struct health *catalog_health(struct catalog *catalog);
#endif
