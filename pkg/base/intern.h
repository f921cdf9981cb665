/* Tables that number distinct keys 0, 1, 2... in order of first appearance. {0} is empty.
 * Lookups may run side by side; interning runs alone. A failure leaves the table as it was. */
#ifndef BASE_INTERN_H
#define BASE_INTERN_H
#include "pkg/base/arena.h"
#include "pkg/base/hashindex.h"
#include "pkg/base/vec.h"

/* Keys are runs of bytes. The table keeps copies, which end in NUL and never move. */
struct strtab {
    VEC_OF(struct str);
    struct hashindex index;
    struct arena bytes;
};

static inline uint64_t strtab_hash(struct str key) {
    return hash_bytes(key.ptr, key.len);
}

bool strtab_intern_hashed(struct strtab *table, struct str key, uint64_t hash, uint32_t *id,
                          struct status *st);

static inline bool strtab_intern(struct strtab *table, struct str key, uint32_t *id,
                                 struct status *st) {
    return strtab_intern_hashed(table, key, strtab_hash(key), id, st);
}

bool strtab_find(const struct strtab *table, struct str key, uint32_t *id);
size_t strtab_size(const struct strtab *table); /* bytes taken from the heap */
void strtab_release(struct strtab *table);

/* Keys are 64-bit numbers, such as a file's own ids, or two of ours side by side. */
struct numtab {
    VEC_OF(uint64_t);
    struct hashindex index;
};

static inline uint64_t numtab_pair(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

static inline bool numtab_find(const struct numtab *table, uint64_t key, uint32_t *id) {
    struct hashindex_probe probe = hashindex_probe(&table->index, hash_u64(key));
    while (hashindex_next(&probe, id))
        if (table->at[*id] == key)
            return true;
    return false;
}

bool numtab_add(struct numtab *table, uint64_t key, uint32_t *id,
                struct status *st); /* a new key */

static inline bool numtab_intern(struct numtab *table, uint64_t key, uint32_t *id,
                                 struct status *st) {
    return numtab_find(table, key, id) || numtab_add(table, key, id, st);
}

void numtab_release(struct numtab *table);

/* Keys are the items of a vector, compared as bytes, so their type must have no padding. `index`
 * is a struct hashindex that goes with the vector. */
#define intern_item(v, index, item, id, st) \
    intern_item_hashed(v, index, item, hash_bytes((item), sizeof *(v)->at), id, st)

/* The same, for a table whose every key is hashed in the caller's own way. */
#define intern_item_hashed(v, index, item, hash, id, st) \
    intern_bytes(&(v)->at, &(v)->len, &(v)->cap, (index), 1 ? (item) : (v)->at, sizeof *(v)->at, \
                 (hash), (id), (st))

static inline bool intern_bytes(void *at, size_t *len, size_t *cap, struct hashindex *index,
                                const void *item, size_t size, uint64_t hash, uint32_t *id,
                                struct status *st) {
    char *items;
    memcpy(&items, at, sizeof items);
    struct hashindex_probe probe = hashindex_probe(index, hash);
    while (hashindex_next(&probe, id))
        if (memcmp(items + *id * size, item, size) == 0)
            return true;
    if (!vec_ensure(at, cap, *len, 1, size, st) || !hashindex_add(index, hash, *len, st))
        return false;
    memcpy(&items, at, sizeof items);
    memcpy(items + *len * size, item, size);
    *id = (uint32_t)(*len)++;
    return true;
}
#endif
