/* A hash table of entries, which are also linked in a ring in the order of their last use. One lock
 * guards both.
 *
 * - An entry is "listed" while it is in the table and the ring. It lives while it is listed or
 *   pinned, and counts towards the cache's size for that long.
 * - A listed entry without an object is being loaded. Only its loader has pinned it; others who
 *   want the key wait for `loaded`, and then look again.
 * - The size exceeds the capacity only while every entry that is left is pinned.
 * - Nothing is allocated under the lock, since running out of memory comes back here to reclaim. */
#include "pkg/sys/cache.h"

#include <stdatomic.h>

#include "pkg/base/mem.h"
#include "pkg/sys/metrics.h"
#include "pkg/sys/pool.h"

METRIC(cached_bytes, METRIC_GAUGE, "fornax_store_cache_bytes", "Bytes in the block cache.", NULL);
METRIC(loads, METRIC_COUNTER, "fornax_store_cache_misses_total", "Objects loaded into the cache.",
       NULL);

static atomic_size_t size_of_all_caches; /* for the gauge */

struct cache_pin { /* an entry */
    struct cache_key key;
    struct cache_value value; /* its object is NULL while it loads */
    struct cache *cache;
    size_t pins;
    bool listed;                     /* in the table */
    struct cache_pin *chain;         /* of the table */
    struct cache_pin *older, *newer; /* in a ring, of those that are listed */
};

struct cache {
    pthread_mutex_t lock;
    pthread_cond_t loaded;
    struct mem_reclaimer reclaimer;
    size_t capacity, size, mask;
    struct cache_pin ring; /* `newer` is the oldest entry */
    struct cache_pin *table[];
};

static struct cache_pin **slot_of(struct cache *cache, const struct cache_key *key) {
    struct cache_pin **link = &cache->table[hash_bytes(key, sizeof *key) & cache->mask];
    while (*link && memcmp(&(*link)->key, key, sizeof *key) != 0)
        link = &(*link)->chain;
    return link;
}

static void leave_ring(struct cache_pin *entry) {
    entry->older->newer = entry->newer;
    entry->newer->older = entry->older;
}

static void join_ring(struct cache *cache, struct cache_pin *entry) {
    entry->newer = &cache->ring;
    entry->older = cache->ring.older;
    entry->older->newer = entry->newer->older = entry;
}

static void destroy_if_unused(struct cache_pin *entry) {
    if (entry->pins || entry->listed)
        return;
    entry->cache->size -= entry->value.size;
    size_of_all_caches -= entry->value.size;
    if (entry->value.object)
        entry->value.destroy(entry->value.object);
    mem_free(entry);
}

static void unlist(struct cache_pin *entry) {
    if (entry->listed) {
        *slot_of(entry->cache, &entry->key) = entry->chain;
        leave_ring(entry);
        entry->listed = false;
    }
    destroy_if_unused(entry);
}

static void shrink_to(struct cache *cache, size_t size) {
    for (struct cache_pin *entry = cache->ring.newer, *next;
         entry != &cache->ring && cache->size > size; entry = next) {
        next = entry->newer;
        if (!entry->pins)
            unlist(entry);
    }
}

static size_t reclaim(void *arg, size_t bytes) {
    struct cache *cache = arg;
    pthread_mutex_lock(&cache->lock);
    size_t before = cache->size;
    shrink_to(cache, before > bytes ? before - bytes : 0);
    size_t freed = before - cache->size;
    pthread_mutex_unlock(&cache->lock);
    return freed;
}

struct cache *cache_new(size_t capacity, struct status *st) {
    size_t slots = 256;
    while (slots < capacity >> 16 && slots < 1 << 18)
        slots *= 2;
    struct cache *cache = mem_array(1, sizeof *cache + slots * sizeof(struct cache_pin *), st);
    if (!cache)
        return NULL;
    cache->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    cache->loaded = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    cache->capacity = capacity;
    cache->mask = slots - 1;
    cache->ring.older = cache->ring.newer = &cache->ring;
    cache->reclaimer = (struct mem_reclaimer){.reclaim = reclaim, .arg = cache};
    mem_add_reclaimer(&cache->reclaimer);
    return cache;
}

void cache_free(struct cache *cache) {
    if (!cache)
        return;
    mem_remove_reclaimer(&cache->reclaimer);
    shrink_to(cache, 0);
    mem_free(cache);
}

/* With the lock held. Waits for an entry that is loading. */
static struct cache_pin *pin_loaded(struct cache *cache, const struct cache_key *key) {
    struct cache_pin *entry;
    while ((entry = *slot_of(cache, key)) && !entry->value.object) {
        pool_wait_begin();
        pthread_cond_wait(&cache->loaded, &cache->lock);
        pool_wait_end();
    }
    if (entry) {
        entry->pins++;
        leave_ring(entry);
        join_ring(cache, entry);
    }
    return entry;
}

void *cache_find(struct cache *cache, const struct cache_key *key, struct cache_pin **pin) {
    pthread_mutex_lock(&cache->lock);
    *pin = pin_loaded(cache, key);
    pthread_mutex_unlock(&cache->lock);
    return *pin ? (*pin)->value.object : NULL;
}

/* Pins the entry of `key`. One without an object is new, and the caller must call finish_load. */
static struct cache_pin *pin_or_insert(struct cache *cache, const struct cache_key *key,
                                       struct status *st) {
    struct cache_pin *fresh = mem_new(struct cache_pin, st);
    if (!fresh)
        return NULL;
    pthread_mutex_lock(&cache->lock);
    struct cache_pin *entry = pin_loaded(cache, key);
    if (!entry) {
        *fresh = (struct cache_pin){.key = *key, .cache = cache, .pins = 1, .listed = true};
        *slot_of(cache, key) = fresh;
        join_ring(cache, fresh);
    }
    pthread_mutex_unlock(&cache->lock);
    if (entry)
        mem_free(fresh);
    return entry ? entry : fresh;
}

/* Gives a new entry its value; with NULL, unpins and drops it. */
static void finish_load(struct cache_pin *entry, const struct cache_value *value) {
    struct cache *cache = entry->cache;
    pthread_mutex_lock(&cache->lock);
    if (value) {
        entry->value = *value;
        entry->value.size += sizeof *entry;
        cache->size += entry->value.size;
        size_of_all_caches += entry->value.size;
        shrink_to(cache, cache->capacity);
    } else {
        entry->pins = 0;
        unlist(entry);
    }
    pthread_cond_broadcast(&cache->loaded);
    pthread_mutex_unlock(&cache->lock);
    metric_add(&loads, 1, NULL);
    metric_set(&cached_bytes, (double)size_of_all_caches, NULL);
}

void *cache_get(struct cache *cache, const struct cache_key *key,
                bool (*load)(void *arg, struct cache_value *out, struct status *st), void *arg,
                struct cache_pin **pin, struct status *st) {
    void *found = cache_find(cache, key, pin); /* a hit allocates nothing */
    if (found)
        return found;
    *pin = pin_or_insert(cache, key, st);
    if (!*pin)
        return NULL;
    if ((*pin)->value.object)
        return (*pin)->value.object;
    struct cache_value value = {0};
    if (!load(arg, &value, st)) {
        finish_load(*pin, NULL);
        *pin = NULL;
        return NULL;
    }
    finish_load(*pin, &value);
    return value.object;
}

void *cache_put(struct cache *cache, const struct cache_key *key, struct cache_value value,
                struct cache_pin **pin, struct status *st) {
    *pin = pin_or_insert(cache, key, st);
    if (*pin && !(*pin)->value.object)
        finish_load(*pin, &value);
    else
        value.destroy(value.object);
    return *pin ? (*pin)->value.object : NULL;
}

void cache_unpin(struct cache_pin *pin) {
    if (!pin)
        return;
    struct cache *cache = pin->cache;
    pthread_mutex_lock(&cache->lock);
    pin->pins--;
    destroy_if_unused(pin);
    shrink_to(cache, cache->capacity);
    pthread_mutex_unlock(&cache->lock);
}

void cache_forget(struct cache *cache, const struct cache_key *key) {
    pthread_mutex_lock(&cache->lock);
    struct cache_pin *entry = *slot_of(cache, key);
    if (entry)
        unlist(entry);
    pthread_mutex_unlock(&cache->lock);
}

void cache_forget_owner(struct cache *cache, const struct hash128 *owner) {
    pthread_mutex_lock(&cache->lock);
    for (struct cache_pin *entry = cache->ring.newer, *next; entry != &cache->ring; entry = next) {
        next = entry->newer;
        if (hash128_equal(&entry->key.owner, owner))
            unlist(entry);
    }
    pthread_mutex_unlock(&cache->lock);
    metric_set(&cached_bytes, (double)size_of_all_caches, NULL);
}

size_t cache_size(struct cache *cache) {
    pthread_mutex_lock(&cache->lock);
    size_t size = cache->size;
    pthread_mutex_unlock(&cache->lock);
    return size;
}
