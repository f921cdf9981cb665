/* Decoded things that can be made again, within a bounded size. Those in use are pinned; the others
 * go least recently used first, also when the process nears its memory limit. A process may have
 * any number of caches. Any thread. */
#ifndef SYS_CACHE_H
#define SYS_CACHE_H
#include "pkg/base/hash.h"
#include "pkg/base/status.h"

struct cache_key {
    struct hash128 owner; /* a block or a head */
    uint64_t place, kind;
};

struct cache_value {
    void *object;
    size_t size;
    void (*destroy)(void *object); /* must not allocate */
};

struct cache;
struct cache_pin; /* keeps one object alive until cache_unpin */

struct cache *cache_new(size_t capacity, struct status *st);
void cache_free(struct cache *cache); /* once nothing is pinned; accepts NULL */

/* The object, made by `load` if it is absent. Others who want it meanwhile wait, and try for
 * themselves if that load fails. */
void *cache_get(struct cache *cache, const struct cache_key *key,
                bool (*load)(void *arg, struct cache_value *out, struct status *st), void *arg,
                struct cache_pin **pin, struct status *st);

/* For callers that load many objects at once. The first gives NULL for one that is absent. The
 * second takes the value over, also on failure, and gives what the cache now holds. */
void *cache_find(struct cache *cache, const struct cache_key *key, struct cache_pin **pin);
void *cache_put(struct cache *cache, const struct cache_key *key, struct cache_value value,
                struct cache_pin **pin, struct status *st);

void cache_unpin(struct cache_pin *pin); /* accepts NULL */

/* Drops what will not be asked for again. Something pinned goes when it is unpinned. */
void cache_forget(struct cache *cache, const struct cache_key *key);
void cache_forget_owner(struct cache *cache, const struct hash128 *owner);

size_t cache_size(struct cache *cache);
#endif
