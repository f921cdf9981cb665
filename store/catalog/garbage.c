#include "store/catalog/garbage.h"

#include <pthread.h>

#include "store/encoding/keys.h"
#include "store/head/headlog.h"

struct entry {
    struct garbage_item item;
    int64_t due; /* on the steady clock */
};

struct garbage {
    int64_t grace;
    pthread_mutex_t lock;
    VEC(struct entry) entries;
};

struct garbage *garbage_new(int64_t grace, struct status *st) {
    struct garbage *garbage = mem_new(struct garbage, st);
    if (garbage)
        *garbage = (struct garbage){.grace = grace, .lock = PTHREAD_MUTEX_INITIALIZER};
    return garbage;
}

void garbage_free(struct garbage *garbage) {
    if (garbage)
        vec_release(&garbage->entries);
    mem_free(garbage);
}

void garbage_add(struct garbage *garbage, struct garbage_item item) {
    struct entry entry = {item, clock_steady() + garbage->grace};
    struct status ignored;
    pthread_mutex_lock(&garbage->lock);
    (void)vec_push(&garbage->entries, entry, &ignored);
    pthread_mutex_unlock(&garbage->lock);
}

static void add_unmentioned(struct garbage *garbage, const struct hash128 *id, bool is_log,
                            const struct manifest *next) {
    if (!manifest_mentions(next, id))
        garbage_add(garbage, (struct garbage_item){*id, is_log, next->generation});
}

void garbage_add_removed(struct garbage *garbage, const struct change *change,
                         const struct manifest *next) {
    if (change->remove_log)
        add_unmentioned(garbage, change->remove_log, true, next);
    for (size_t i = 0; i < change->remove.len; i++)
        add_unmentioned(garbage, &change->remove.at[i].id, false, next);
    for (size_t i = 0; i < change->remove_aside.len; i++) {
        const struct aside *aside = &change->remove_aside.at[i];
        add_unmentioned(garbage, &aside->meta.id, aside->form == ASIDE_LOG, next);
    }
}

bool garbage_has(struct garbage *garbage, const struct hash128 *id) {
    bool found = false;
    pthread_mutex_lock(&garbage->lock);
    for (size_t i = 0; !found && i < garbage->entries.len; i++)
        found = hash128_equal(&garbage->entries.at[i].item.id, id);
    pthread_mutex_unlock(&garbage->lock);
    return found;
}

bool garbage_has_due(struct garbage *garbage) {
    int64_t now = clock_steady();
    bool found = false;
    pthread_mutex_lock(&garbage->lock);
    for (size_t i = 0; !found && i < garbage->entries.len; i++)
        found = garbage->entries.at[i].due <= now;
    pthread_mutex_unlock(&garbage->lock);
    return found;
}

bool garbage_take(struct garbage *garbage, int64_t oldest_in_use, struct garbage_item *out) {
    int64_t now = clock_steady();
    bool found = false;
    pthread_mutex_lock(&garbage->lock);
    for (size_t i = 0; !found && i < garbage->entries.len; i++) {
        struct entry *entry = &garbage->entries.at[i];
        found = entry->due <= now && entry->item.generation <= oldest_in_use;
        if (found) {
            *out = entry->item;
            *entry = garbage->entries.at[--garbage->entries.len];
        }
    }
    pthread_mutex_unlock(&garbage->lock);
    return found;
}

bool garbage_delete(struct bucket *bucket, struct garbage_item item, struct status *st) {
    return item.is_log ? headlog_delete(bucket, &item.id, st)
                       : bucket_delete(bucket, key_of_block(&item.id).text, st);
}
