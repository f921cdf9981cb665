#include "querier/engine/census/keys.h"

bool keys_find(const struct keys *keys, const struct hash128 *key, uint32_t *id) {
    struct hashindex_probe probe = hashindex_probe(&keys->index, hash_bytes(key, sizeof *key));
    while (hashindex_next(&probe, id))
        if (hash128_equal(&keys->at[*id], key))
            return true;
    return false;
}

bool keys_add(struct keys *keys, const struct hash128 *key, uint32_t *id, struct status *st) {
    return intern_item(keys, &keys->index, key, id, st);
}

bool keys_copy(struct keys *to, const struct keys *from, struct status *st) {
    uint32_t id;
    for (size_t i = 0; i < from->len; i++)
        if (!keys_add(to, &from->at[i], &id, st))
            return false;
    return true;
}

void keys_release(struct keys *keys) {
    vec_release(keys);
    hashindex_release(&keys->index);
}
