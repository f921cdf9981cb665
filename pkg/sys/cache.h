/* Things that can be had again, within a bounded size: stored bytes, and what is decoded from them.
 * Those in use are pinned. The others go in this order, each kind least recently used first, also
 * when the process nears its memory limit:
 *
 *   1. stored ones that have not been used for 5 minutes
 *   2. decoded ones, while they hold more than 1/8 of the capacity
 *   3. stored ones on probation, where they all start
 *   4. stored ones that are protected
 *   5. the other decoded ones
 *
 * A stored one becomes protected when cache_find or cache_get finds it unpinned, so the uses of a
 * query that keeps it pinned do not count. Beyond 3/4 of the capacity, the oldest of the protected
 * return to probation. A process may have any number of caches. Any thread. */
#ifndef SYS_CACHE_H
#define SYS_CACHE_H
#include "pkg/base/hash.h"
#include "pkg/base/status.h"
#include "pkg/base/vec.h"

struct cache_key {
    struct hash128 owner; /* a block or a head */
    uint64_t place, kind;
};

struct cache_value {
    void *object;
    size_t size;
    void (*destroy)(void *object); /* must not allocate */
    bool is_stored; /* bytes as they lie in a remote bucket, which are costly to fetch again */
};

struct cache;
struct cache_pin; /* keeps one object alive until cache_unpin */

struct cache *cache_new(size_t capacity, struct status *st);
void cache_free(struct cache *cache); /* once nothing is pinned; accepts NULL */

/* The object, made by `load` if it is absent. Others who want it meanwhile wait, and try for
 * themselves if that load fails. A thread's current cancel ends its wait, here and below. */
void *cache_get(struct cache *cache, const struct cache_key *key,
                bool (*load)(void *arg, struct cache_value *out, struct status *st), void *arg,
                struct cache_pin **pin, struct status *st);

/* For callers that load many objects at once. The first gives NULL for one that is absent. The
 * second takes the value over, also on failure, and gives what the cache now holds. */
void *cache_find(struct cache *cache, const struct cache_key *key, struct cache_pin **pin);
void *cache_put(struct cache *cache, const struct cache_key *key, struct cache_value value,
                struct cache_pin **pin, struct status *st);

/* Neither pins, waits nor counts as a use. False while the object is being loaded. */
bool cache_has(struct cache *cache, const struct cache_key *key);

void cache_unpin(struct cache_pin *pin); /* accepts NULL */

struct cache_pins {
    VEC_OF(struct cache_pin *);
};
void cache_pins_release(struct cache_pins *pins); /* unpins all, and leaves it empty */

/* Drops what will not be asked for again. Something pinned goes when it is unpinned. */
void cache_forget(struct cache *cache, const struct cache_key *key);
void cache_forget_owner(struct cache *cache, const struct hash128 *owner);
/* One pass for many owners. `is_gone` runs under the cache's lock, and must not allocate. */
void cache_forget_owners(struct cache *cache,
                         bool (*is_gone)(const void *arg, const struct hash128 *owner),
                         const void *arg);

size_t cache_size(struct cache *cache);
size_t cache_capacity(const struct cache *cache);

/* For tests: makes every use so far seem older by `duration`. */
void cache_age(struct cache *cache, int64_t duration);
#endif
