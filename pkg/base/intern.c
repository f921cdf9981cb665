#include "pkg/base/intern.h"

static bool find_hashed(const struct strtab *table, struct str key, uint64_t hash, uint32_t *id) {
    struct hashindex_probe probe = hashindex_probe(&table->index, hash);
    while (hashindex_next(&probe, id))
        if (str_equal(table->at[*id], key))
            return true;
    return false;
}

bool strtab_find(const struct strtab *table, struct str key, uint32_t *id) {
    return find_hashed(table, key, strtab_hash(key), id);
}

bool strtab_intern_hashed(struct strtab *table, struct str key, uint64_t hash, uint32_t *id,
                          struct status *st) {
    if (find_hashed(table, key, hash, id))
        return true;
    if (!vec_reserve(table, 1, st) || !arena_str(&table->bytes, key, &table->at[table->len], st) ||
        !hashindex_add(&table->index, hash, table->len, st))
        return false;
    *id = (uint32_t)table->len++;
    return true;
}

size_t strtab_size(const struct strtab *table) {
    return vec_size(table) + hashindex_size(&table->index) + table->bytes.size;
}

void strtab_release(struct strtab *table) {
    vec_release(table);
    hashindex_release(&table->index);
    arena_release(&table->bytes);
}

bool numtab_add(struct numtab *table, uint64_t key, uint32_t *id, struct status *st) {
    if (!vec_reserve(table, 1, st) || !hashindex_add(&table->index, hash_u64(key), table->len, st))
        return false;
    table->at[table->len] = key;
    *id = (uint32_t)table->len++;
    return true;
}

void numtab_release(struct numtab *table) {
    vec_release(table);
    hashindex_release(&table->index);
}
