/* A hash table of ids whose keys live elsewhere, usually in the array that the ids index:
 *
 *     struct hashindex_probe probe = hashindex_probe(&index, hash);
 *     while (hashindex_next(&probe, &id))
 *         if (equal(items[id], key))
 *             return id;
 *     hashindex_add(&index, hash, new_id, st);
 *
 * {0} is empty. Lookups may run side by side; an addition runs alone. */
#ifndef BASE_HASHINDEX_H
#define BASE_HASHINDEX_H
#include "pkg/base/hash.h"
#include "pkg/base/status.h"

struct hashindex {
    uint64_t *slots; /* the hash's low half above id + 1; 0 is free */
    size_t mask, len;
};

struct hashindex_probe {
    const struct hashindex *index;
    size_t at;
    uint32_t tag;
};

static inline struct hashindex_probe hashindex_probe(const struct hashindex *index, uint64_t hash) {
    return (struct hashindex_probe){index, (uint32_t)hash, (uint32_t)hash};
}

/* Ahead of a lookup in a table that outgrows the cache. */
static inline void hashindex_prefetch(const struct hashindex *index, uint64_t hash) {
    if (index->slots)
        __builtin_prefetch(&index->slots[(uint32_t)hash & index->mask]);
}

/* The next id that was added with this hash, or with one like it. */
static inline bool hashindex_next(struct hashindex_probe *probe, uint32_t *id) {
    if (!probe->index->slots)
        return false;
    for (;;) {
        uint64_t slot = probe->index->slots[probe->at++ & probe->index->mask];
        if (!slot)
            return false;
        if (slot >> 32 == probe->tag) {
            *id = (uint32_t)slot - 1;
            return true;
        }
    }
}

/* Fails for an id of 2^31 or more, so a table's owner needs no check of its own. */
bool hashindex_add(struct hashindex *index, uint64_t hash, size_t id, struct status *st);

/* After this, `extra` additions cannot run out of memory. */
bool hashindex_reserve(struct hashindex *index, size_t extra, struct status *st);

static inline size_t hashindex_size(const struct hashindex *index) {
    return index->slots ? (index->mask + 1) * sizeof *index->slots : 0;
}

void hashindex_release(struct hashindex *index);
#endif
