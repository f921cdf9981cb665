/* Reading ahead from an object store, where a request costs far more than its bytes. All that some
 * partitions will read is planned at once, and fetched side by side into the cache.
 *
 * That takes a stage for each thing that tells what to read next: the series, the rows, and last
 * the samples with the symbols. It is only ever a help: what it leaves out, or fails to get for
 * damage or a lack of memory, is read when it is needed, and fails then if it must. */
#ifndef STORE_READ_PREFETCH_H
#define STORE_READ_PREFETCH_H
#include "store/catalog/catalog.h"
#include "store/read/partition.h"

/* The `prefetch` of a slice. */
bool partitions_prefetch(const struct prefetch *request, size_t *covered, struct cache_pins *pins,
                         struct status *st);

/* Fetches the footers of the first of the blocks, at least one, and says of how many. */
bool prefetch_footers(const struct catalog *catalog, struct block_list blocks, size_t *covered,
                      struct cache_pins *pins, struct status *st);

/* Most queries start with the newest blocks, so a querier has their footers before it is asked. */
void prefetch_newest_footers(const struct generation *generation);

/* For going through whole partitions in order, once, as rewriting and verifying do. What it fetched
 * leaves the cache again. Only the first three are the caller's to set. */
struct read_through {
    const struct slices *slices;
    const struct cancel *cancel;
    unsigned needs;

    size_t first, end; /* of those that have been fetched */
    struct fetcher fetcher;
    struct pieces held;
};

/* Comes before the slices from `first` up to `end` are read. */
bool read_through_reach(struct read_through *through, size_t first, size_t end, struct status *st);
void read_through_release(struct read_through *through);
#endif
