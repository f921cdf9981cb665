/* A hash table of entries. Those that are not pinned also queue for eviction in their tier, in the
 * order in which they were unpinned. One lock guards both.
 *
 * - An entry is "listed" while it is in the table. It lives while it is listed or pinned, and
 * counts towards the size of the cache and of its tier for that long.
 * - A listed entry without an object is being loaded. Only its loader has pinned it; others who
 *   want the key wait for `loaded`, and then look again.
 * - The size exceeds the capacity only while every entry that is left is pinned.
 * - Nothing is allocated under the lock, since running out of memory comes back here to reclaim.
 * - Entries are on no query's tab, or its budget would depend on what the cache had. */
#include "pkg/sys/cache.h"

#include <stdatomic.h>

#include "pkg/base/cancel.h"
#include "pkg/base/clock.h"
#include "pkg/base/mem.h"
#include "pkg/base/mem_claim.h"
#include "pkg/sys/metrics.h"
#include "pkg/sys/pool.h"

METRIC(cached_bytes, METRIC_GAUGE, "fornax_store_cache_bytes", "Bytes in the block cache.", NULL);
METRIC(loads, METRIC_COUNTER, "fornax_store_cache_misses_total", "Objects loaded into the cache.",
       NULL);

static atomic_size_t size_of_all_caches; /* for the gauge */

#define STALE_AFTER (5 * CLOCK_MINUTE)

enum { FIRST_SLOTS = 1024 };

struct tier {
    struct cache_pin *oldest, *newest;
    size_t size;
};

struct cache_pin { /* an entry */
    struct cache_key key;
    struct cache_value value; /* its object is NULL while it loads */
    struct cache *cache;
    struct tier *tier;
    size_t pins;
    int64_t used_at;                 /* of a stored one */
    bool listed;                     /* in the table */
    struct cache_pin *chain;         /* of the table */
    struct cache_pin *older, *newer; /* in its queue */
};

struct cache {
    pthread_mutex_t lock;
    pthread_cond_t loaded;
    struct mem_reclaimer reclaimer;
    size_t capacity, size;
    struct tier decoded, probation, protected;
    int64_t clock_offset;
    struct cache_pin **table;
    size_t slots, listed;
};

static struct cache_pin **slot_of(struct cache *cache, const struct cache_key *key) {
    struct cache_pin **link = &cache->table[hash_bytes(key, sizeof *key) & (cache->slots - 1)];
    while (*link && memcmp(&(*link)->key, key, sizeof *key) != 0)
        link = &(*link)->chain;
    return link;
}

static void enqueue(struct cache_pin *entry) {
    struct tier *tier = entry->tier;
    entry->older = tier->newest;
    entry->newer = NULL;
    *(entry->older ? &entry->older->newer : &tier->oldest) = entry;
    tier->newest = entry;
}

static void dequeue(struct cache_pin *entry) {
    struct tier *tier = entry->tier;
    *(entry->older ? &entry->older->newer : &tier->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &tier->newest) = entry->older;
}

/* Of an entry that is in no queue. */
static void move_to(struct tier *tier, struct cache_pin *entry) {
    entry->tier->size -= entry->value.size;
    entry->tier = tier;
    tier->size += entry->value.size;
}

static int64_t now_of(const struct cache *cache) {
    return clock_steady() + cache->clock_offset;
}

static void destroy(struct cache_pin *entry) {
    entry->cache->size -= entry->value.size;
    entry->tier->size -= entry->value.size;
    size_of_all_caches -= entry->value.size;
    if (entry->value.object)
        entry->value.destroy(entry->value.object);
    mem_adjust_tab((ptrdiff_t)entry->value.size);
    mem_free(entry);
}

static void unlist(struct cache_pin *entry) {
    *slot_of(entry->cache, &entry->key) = entry->chain;
    entry->cache->listed--;
    entry->listed = false;
    if (!entry->pins) {
        dequeue(entry);
        destroy(entry);
    }
}

static void drop_pin(struct cache_pin *entry) {
    if (--entry->pins)
        return;
    if (entry->value.is_stored)
        entry->used_at = now_of(entry->cache);
    if (entry->listed)
        enqueue(entry);
    else
        destroy(entry);
}

static struct cache_pin *oldest_stored(const struct cache *cache) {
    struct cache_pin *a = cache->probation.oldest, *b = cache->protected.oldest;
    return !a || (b && b->used_at < a->used_at) ? b : a;
}

static struct cache_pin *next_to_go(const struct cache *cache) {
    struct cache_pin *stored = oldest_stored(cache), *decoded = cache->decoded.oldest;
    if (!stored)
        return decoded;
    if (now_of(cache) - stored->used_at >= STALE_AFTER)
        return stored;
    if (decoded && cache->decoded.size > cache->capacity / 8)
        return decoded;
    return cache->probation.oldest ? cache->probation.oldest : stored;
}

static void shrink_to(struct cache *cache, size_t size) {
    for (struct cache_pin *entry; cache->size > size && (entry = next_to_go(cache));)
        unlist(entry);
}

static void limit_protected(struct cache *cache) {
    while (cache->protected.size > cache->capacity / 4 * 3 && cache->protected.oldest) {
        struct cache_pin *entry = cache->protected.oldest;
        dequeue(entry);
        move_to(&cache->probation, entry);
        enqueue(entry);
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
    struct cache *cache = mem_new(struct cache, st);
    if (!cache)
        return NULL;
    cache->slots = FIRST_SLOTS;
    cache->table = mem_array(cache->slots, sizeof(struct cache_pin *), st);
    if (!cache->table) {
        mem_free(cache);
        return NULL;
    }
    cache->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    cache->loaded = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    cache->capacity = capacity;
    cache->reclaimer = (struct mem_reclaimer){.reclaim = reclaim, .arg = cache};
    mem_add_reclaimer(&cache->reclaimer);
    return cache;
}

void cache_free(struct cache *cache) {
    if (!cache)
        return;
    mem_remove_reclaimer(&cache->reclaimer);
    shrink_to(cache, 0);
    mem_free(cache->table);
    mem_free(cache);
}

/* Gives the table that was replaced. */
static struct cache_pin **rehash(struct cache *cache, struct cache_pin **table, size_t slots) {
    struct cache_pin **old = cache->table;
    size_t old_slots = cache->slots;
    cache->table = table;
    cache->slots = slots;
    for (size_t i = 0; i < old_slots; i++) {
        for (struct cache_pin *entry = old[i], *next; entry; entry = next) {
            next = entry->chain;
            entry->chain = NULL;
            *slot_of(cache, &entry->key) = entry;
        }
    }
    return old;
}

/* Without the memory for a larger table, the chains only get longer. */
static void grow_table(struct cache *cache, size_t slots) {
    struct status ignored;
    struct cache_pin **table = mem_array(slots, sizeof(struct cache_pin *), &ignored);
    if (!table)
        return;
    pthread_mutex_lock(&cache->lock);
    if (slots > cache->slots)
        table = rehash(cache, table, slots);
    pthread_mutex_unlock(&cache->lock);
    mem_free(table);
}

/* With the lock held. Waits for an entry that is loading. *pin is NULL if there is none. */
static bool pin_loaded(struct cache *cache, const struct cache_key *key, struct cache_pin **pin,
                       struct status *st) {
    struct cache_pin *entry;
    *pin = NULL;
    while ((entry = *slot_of(cache, key)) && !entry->value.object) {
        pool_wait_begin();
        bool ok = cancel_wait(&cache->loaded, &cache->lock, st);
        pool_wait_end();
        if (!ok)
            return false;
    }
    if (entry && !entry->pins++)
        dequeue(entry);
    *pin = entry;
    return true;
}

void *cache_find(struct cache *cache, const struct cache_key *key, struct cache_pin **pin) {
    struct status ignored; /* a cancelled wait is a miss, and loading then fails */
    pthread_mutex_lock(&cache->lock);
    (void)pin_loaded(cache, key, pin, &ignored);
    if (*pin && (*pin)->pins == 1 && (*pin)->value.is_stored)
        move_to(&cache->protected, *pin);
    pthread_mutex_unlock(&cache->lock);
    return *pin ? (*pin)->value.object : NULL;
}

bool cache_has(struct cache *cache, const struct cache_key *key) {
    pthread_mutex_lock(&cache->lock);
    const struct cache_pin *entry = *slot_of(cache, key);
    bool has = entry && entry->value.object;
    pthread_mutex_unlock(&cache->lock);
    return has;
}

/* Pins the entry of `key`. One without an object is new, and the caller must call finish_load. */
static struct cache_pin *pin_or_insert(struct cache *cache, const struct cache_key *key,
                                       struct status *st) {
    struct cache_pin *fresh = mem_new(struct cache_pin, st);
    if (!fresh)
        return NULL;
    pthread_mutex_lock(&cache->lock);
    struct cache_pin *entry;
    bool is_new = pin_loaded(cache, key, &entry, st) && !entry;
    if (is_new) {
        *fresh = (struct cache_pin){
            .key = *key, .cache = cache, .tier = &cache->decoded, .pins = 1, .listed = true};
        *slot_of(cache, key) = fresh;
        cache->listed++;
    }
    size_t slots = cache->slots;
    bool is_crowded = cache->listed > slots;
    pthread_mutex_unlock(&cache->lock);
    if (!is_new)
        mem_free(fresh);
    else if (is_crowded)
        grow_table(cache, 2 * slots);
    return is_new ? fresh : entry;
}

/* Gives a new entry its value; with NULL, unpins and drops it. */
static void finish_load(struct cache_pin *entry, const struct cache_value *value) {
    struct cache *cache = entry->cache;
    pthread_mutex_lock(&cache->lock);
    if (value) {
        entry->value = *value;
        entry->value.size += sizeof *entry;
        entry->tier = value->is_stored ? &cache->probation : &cache->decoded;
        entry->tier->size += entry->value.size;
        cache->size += entry->value.size;
        size_of_all_caches += entry->value.size;
        mem_adjust_tab(-(ptrdiff_t)entry->value.size);
        shrink_to(cache, cache->capacity);
    } else {
        if (entry->listed)
            unlist(entry);
        destroy(entry);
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
    drop_pin(pin);
    limit_protected(cache);
    shrink_to(cache, cache->capacity);
    pthread_mutex_unlock(&cache->lock);
}

void cache_pins_release(struct cache_pins *pins) {
    for (size_t i = 0; i < pins->len; i++)
        cache_unpin(pins->at[i]);
    vec_release(pins);
}

void cache_forget(struct cache *cache, const struct cache_key *key) {
    pthread_mutex_lock(&cache->lock);
    struct cache_pin *entry = *slot_of(cache, key);
    if (entry)
        unlist(entry);
    pthread_mutex_unlock(&cache->lock);
}

void cache_forget_owners(struct cache *cache,
                         bool (*is_gone)(const void *arg, const struct hash128 *owner),
                         const void *arg) {
    pthread_mutex_lock(&cache->lock);
    for (size_t i = 0; i < cache->slots; i++) {
        for (struct cache_pin *entry = cache->table[i], *next; entry; entry = next) {
            next = entry->chain;
            if (is_gone(arg, &entry->key.owner))
                unlist(entry);
        }
    }
    pthread_mutex_unlock(&cache->lock);
    metric_set(&cached_bytes, (double)size_of_all_caches, NULL);
}

static bool is_same_owner(const void *wanted, const struct hash128 *owner) {
    return hash128_equal(wanted, owner);
}

void cache_forget_owner(struct cache *cache, const struct hash128 *owner) {
    cache_forget_owners(cache, is_same_owner, owner);
}

size_t cache_size(struct cache *cache) {
    pthread_mutex_lock(&cache->lock);
    size_t size = cache->size;
    pthread_mutex_unlock(&cache->lock);
    return size;
}

size_t cache_capacity(const struct cache *cache) {
    return cache->capacity;
}

void cache_age(struct cache *cache, int64_t duration) {
    pthread_mutex_lock(&cache->lock);
    cache->clock_offset += duration;
    pthread_mutex_unlock(&cache->lock);
}
