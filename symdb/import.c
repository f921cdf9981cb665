/* Interning another owner's stacks. */
#include "pkg/base/cancel.h"
#include "symdb/importer.h"

struct path_hashes {
    VEC_OF(uint64_t);
};

/* Nodes are indexed by a hash of their whole path. Unlike one of the parent's id, it is known
 * before any lookup, so a known stack takes one, and the slots of many can be fetched side by side.
 */
static inline uint64_t path_hash(uint64_t of_parent, uint32_t location) {
    return hash_u64(of_parent ^ location);
}

static bool add_node(struct symdb *db, struct stack_node node, uint64_t hash, uint32_t *id,
                     struct status *st) {
    if (!vec_reserve(&db->nodes, 1, st) || !hashindex_add(&db->node_index, hash, db->nodes.len, st))
        return false;
    *id = (uint32_t)db->nodes.len;
    db->nodes.at[db->nodes.len++] = node;
    return true;
}

/* The source's locations, leaf first. */
struct stack {
    const uint32_t *frames;
    uint32_t depth;
};

static bool find_stack(const struct importer *im, struct stack stack, uint64_t hash, uint32_t *id) {
    const struct stack_node *nodes = im->db->nodes.at;
    const uint32_t *locations = im->locations.ids;
    struct hashindex_probe probe = hashindex_probe(&im->db->node_index, hash);
    while (hashindex_next(&probe, id)) {
        uint32_t node = *id, i = 0;
        for (; i < stack.depth && node && nodes[node].location == locations[stack.frames[i]]; i++)
            node = nodes[node].parent;
        if (i == stack.depth && !node)
            return true;
    }
    return false;
}

/* For a stack that is new: adds what lies below the longest part of it that is known. */
static bool add_stack(const struct importer *im, struct stack stack, struct path_hashes *scratch,
                      uint32_t *id, struct status *st) {
    if (!vec_reserve(scratch, stack.depth, st))
        return false;
    const uint32_t *locations = im->locations.ids;
    uint64_t *hashes = scratch->at, hash = 0;
    for (uint32_t i = stack.depth; i--;)
        hashes[i] = hash = path_hash(hash, locations[stack.frames[i]]);
    uint32_t added = 1;
    for (; added < stack.depth; added++)
        if (find_stack(im, (struct stack){stack.frames + added, stack.depth - added}, hashes[added],
                       id))
            break;
    if (added == stack.depth)
        *id = 0;
    while (added--)
        if (!add_node(im->db, (struct stack_node){*id, locations[stack.frames[added]]},
                      hashes[added], id, st))
            return false;
    return true;
}

static struct stack stack_of(const struct profile *profile, size_t i, const uint32_t *wanted) {
    const struct sample *sample = &profile->samples.at[i];
    return wanted[i] && sample->depth
               ? (struct stack){&profile->frames.at[sample->first_frame], sample->depth}
               : (struct stack){0};
}

static bool import_batch(const struct importer *im, const struct profile *profile, size_t first,
                         struct path_hashes *scratch, uint32_t *ids, struct status *st) {
    size_t left = profile->samples.len - first, count = left < IMPORT_BATCH ? left : IMPORT_BATCH;
    const struct hashindex *index = &im->db->node_index;
    struct stack stacks[IMPORT_BATCH];
    uint64_t hashes[IMPORT_BATCH];
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = 0;
        stacks[i] = stack_of(profile, first + i, ids);
        for (uint32_t depth = stacks[i].depth; depth--;)
            hash = path_hash(hash, im->locations.ids[stacks[i].frames[depth]]);
        hashindex_prefetch(index, hashes[i] = hash);
    }
    for (size_t i = 0; i < count; i++) {
        struct hashindex_probe probe = hashindex_probe(index, hashes[i]);
        uint32_t leaf;
        if (hashindex_next(&probe, &leaf))
            __builtin_prefetch(&im->db->nodes.at[leaf]);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t *id = &ids[first + i];
        *id = 0;
        if (stacks[i].depth && !find_stack(im, stacks[i], hashes[i], id) &&
            !add_stack(im, stacks[i], scratch, id, st))
            return false;
    }
    return true;
}

bool symdb_import_samples(struct symdb *db, const struct profile *profile, uint32_t *stacks,
                          struct status *st) {
    struct importer im = IMPORTER_OF(db, profile);
    if (!importer_start(&im, st))
        return false;
    for (size_t i = 0; i < profile->samples.len; i++) {
        struct stack stack = stack_of(profile, i, stacks);
        for (uint32_t j = 0; j < stack.depth; j++)
            im.locations.ids[stack.frames[j]] = 1;
    }
    struct path_hashes scratch = {0};
    bool ok = importer_run(&im, st);
    for (size_t first = 0; ok && first < profile->samples.len; first += IMPORT_BATCH)
        ok = import_batch(&im, profile, first, &scratch, stacks, st);
    vec_release(&scratch);
    importer_release(&im);
    return ok;
}

static bool intern_node(struct symdb *db, struct stack_node node, uint64_t hash, uint32_t *id,
                        struct status *st) {
    struct hashindex_probe probe = hashindex_probe(&db->node_index, hash);
    while (hashindex_next(&probe, id))
        if (db->nodes.at[*id].parent == node.parent && db->nodes.at[*id].location == node.location)
            return true;
    return add_node(db, node, hash, id, st);
}

bool symdb_import_nodes(struct symdb *db, const struct symdb *from, uint32_t *stacks,
                        struct status *st) {
    struct importer im = IMPORTER_OF(db, from);
    if (!importer_start(&im, st))
        return false;
    const struct stack_node *nodes = from->nodes.at;
    uint32_t *locations = im.locations.ids;
    size_t count = from->nodes.len;
    importer_mark_nodes(&im, from, stacks);
    struct path_hashes hashes = {0};
    bool ok = importer_run(&im, st) && vec_resize(&hashes, count + IMPORT_BATCH, st);
    for (size_t i = 1; ok && i < count; i++)
        hashes.at[i] = path_hash(hashes.at[nodes[i].parent], locations[nodes[i].location]);
    for (size_t i = 1; ok && i < count; i++) {
        hashindex_prefetch(&db->node_index, hashes.at[i + IMPORT_BATCH]);
        struct stack_node node = {stacks[nodes[i].parent], locations[nodes[i].location]};
        ok = (!stacks[i] || intern_node(db, node, hashes.at[i], &stacks[i], st)) &&
             cancel_poll(cancel_current(), i, st);
    }
    vec_release(&hashes);
    importer_release(&im);
    return ok;
}
