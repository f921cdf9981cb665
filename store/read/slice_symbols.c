/* The symbols of a slice, and the names made from them. */
#include "store/read/snapshot_internal.h"

/* While a head's are open, pushes to its partition wait. */
static const struct symdb *open_symbols(const struct slice *slice, struct cache_pin **pin,
                                        struct status *st) {
    if (!slice->part)
        return block_symbols(&slice->block, pin, st);
    *pin = NULL;
    pthread_rwlock_rdlock(&slice->part->lock);
    return slice->part->db;
}

static void close_symbols(const struct slice *slice, struct cache_pin *pin) {
    if (slice->part)
        pthread_rwlock_unlock(&slice->part->lock);
    cache_unpin(pin);
}

uint32_t slice_stack_count(const struct slice *slice) {
    if (!slice->part)
        return slice->block.part.stacks;
    pthread_rwlock_rdlock(&slice->part->lock);
    uint32_t count = (uint32_t)slice->part->db->nodes.len;
    pthread_rwlock_unlock(&slice->part->lock);
    return count;
}

bool slice_import(const struct slice *slice, struct symdb *into, struct ids *stacks,
                  struct status *st) {
    struct cache_pin *pin;
    const struct symdb *db = open_symbols(slice, &pin, st);
    if (!db)
        return false;
    bool ok = vec_resize(stacks, db->nodes.len, st) && symdb_import_nodes(into, db, stacks->at, st);
    close_symbols(slice, pin);
    return ok;
}

struct naming {
    const struct slice *slice;
    enum tree_detail detail;
    const struct cancel *cancel;
};

static void destroy_names(void *names) {
    stack_names_free(names);
}

static bool load_names(void *arg, struct cache_value *out, struct status *st) {
    const struct naming *n = arg;
    struct cache_pin *pin;
    const struct symdb *db = open_symbols(n->slice, &pin, st);
    if (!db)
        return false;
    struct stack_names *names = stack_names_new(db, n->detail, n->cancel, st);
    close_symbols(n->slice, pin);
    if (names)
        *out = (struct cache_value){names, stack_names_size(names), destroy_names};
    return names != NULL;
}

/* A head's names are kept under its number of stacks, and replace those of a smaller number. */
static struct cache_key head_key(const struct slice *slice, enum tree_detail detail) {
    struct head_part *part = slice->part;
    const struct head *head = slice->snapshot->catalog->heads[slice->head_index];
    uint32_t count = slice_stack_count(slice);
    uint32_t previous = atomic_exchange(&part->named[detail], count);
    struct cache_key key = {head->id, numtab_pair(part->index, previous), CACHED_NAMES + detail};
    if (previous != count)
        cache_forget(head->cache, &key);
    key.place = numtab_pair(part->index, count);
    return key;
}

const struct stack_names *slice_names(const struct slice *slice, enum tree_detail detail,
                                      const struct cancel *cancel, struct cache_pin **pin,
                                      struct status *st) {
    const struct block *block = &slice->block;
    struct cache_key key =
        slice->part ? head_key(slice, detail)
                    : (struct cache_key){block->meta->id,
                                         (uint64_t)block->part.sections[SECTION_SYMBOLS].offset,
                                         CACHED_NAMES + detail};
    struct cache *cache = slice->part ? slice->snapshot->store->cache : block->cache;
    return cache_get(cache, &key, load_names, &(struct naming){slice, detail, cancel}, pin, st);
}
