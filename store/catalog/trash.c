#include "store/catalog/trash.h"

#include <pthread.h>

struct entry {
    struct trash_item item;
    int64_t due; /* on the steady clock */
};

struct trash {
    int64_t grace;
    pthread_mutex_t lock;
    VEC(struct entry) entries;
};

struct trash *trash_new(int64_t grace, struct status *st) {
    struct trash *trash = mem_new(struct trash, st);
    if (trash)
        *trash = (struct trash){.grace = grace, .lock = PTHREAD_MUTEX_INITIALIZER};
    return trash;
}

void trash_free(struct trash *trash) {
    if (trash)
        vec_release(&trash->entries);
    mem_free(trash);
}

void trash_add(struct trash *trash, struct trash_item item) {
    struct entry entry = {item, clock_steady() + trash->grace};
    struct status ignored;
    pthread_mutex_lock(&trash->lock);
    (void)vec_push(&trash->entries, entry, &ignored);
    pthread_mutex_unlock(&trash->lock);
}

void trash_add_blocks(struct trash *trash, const struct block_metas *blocks, int64_t generation) {
    for (size_t i = 0; i < blocks->len; i++)
        trash_add(trash, (struct trash_item){.id = blocks->at[i].id, .generation = generation});
}

bool trash_has(struct trash *trash, const struct hash128 *id) {
    bool found = false;
    pthread_mutex_lock(&trash->lock);
    for (size_t i = 0; !found && i < trash->entries.len; i++)
        found = hash128_equal(&trash->entries.at[i].item.id, id);
    pthread_mutex_unlock(&trash->lock);
    return found;
}

bool trash_take(struct trash *trash, int64_t oldest_in_use, struct trash_item *out) {
    int64_t now = clock_steady();
    bool found = false;
    pthread_mutex_lock(&trash->lock);
    for (size_t i = 0; !found && i < trash->entries.len; i++) {
        struct entry *entry = &trash->entries.at[i];
        found = entry->due <= now && entry->item.generation <= oldest_in_use;
        if (found) {
            *out = entry->item;
            *entry = trash->entries.at[--trash->entries.len];
        }
    }
    pthread_mutex_unlock(&trash->lock);
    return found;
}
