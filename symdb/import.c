/* Interning another owner's symbols. Each is looked up once, when a stack first needs it. */
#include "symdb/symdb.h"

struct stack_step {
    uint32_t location, node;
};

struct importer {
    struct symdb *db;
    /* The source's tables. */
    const struct str *strings;
    const struct mapping *mappings;
    const struct function *functions;
    const struct line *lines;
    const struct location *locations;
    /* For each of their entries, our id plus 1, or 0. One allocation. */
    uint32_t *string_ids, *mapping_ids, *function_ids, *location_ids;
    VEC(struct line) scratch;
    struct ids stack;            /* being interned: our locations, leaf first */
    VEC(struct stack_step) path; /* of the last stack that was new, from the root */
};

/* A profile and a database name their tables alike. */
#define IMPORTER_OF(db_, source) \
    ((struct importer){.db = (db_), \
                       .strings = (source)->strings.at, \
                       .mappings = (source)->mappings.at, \
                       .functions = (source)->functions.at, \
                       .lines = (source)->lines.at, \
                       .locations = (source)->locations.at})

static bool importer_start(struct importer *im, size_t strings, size_t mappings, size_t functions,
                           size_t locations, struct status *st) {
    im->string_ids = mem_array(strings + mappings + functions + locations, sizeof(uint32_t), st);
    if (!im->string_ids)
        return false;
    im->mapping_ids = im->string_ids + strings;
    im->function_ids = im->mapping_ids + mappings;
    im->location_ids = im->function_ids + functions;
    return true;
}

static void importer_release(struct importer *im) {
    mem_free(im->string_ids);
    vec_release(&im->scratch);
    vec_release(&im->stack);
    vec_release(&im->path);
}

/* Each of these replaces the source's index by our id. */
static bool import_string(struct importer *im, uint32_t *string, struct status *st) {
    uint32_t *known = &im->string_ids[*string], id;
    if (!*known) {
        if (!strtab_intern(&im->db->strings, im->strings[*string], &id, st))
            return false;
        *known = id + 1;
    }
    *string = *known - 1;
    return true;
}

static bool import_mapping(struct importer *im, uint32_t *mapping, struct status *st) {
    uint32_t *known = &im->mapping_ids[*mapping], id;
    if (!*known) {
        struct mapping copy = im->mappings[*mapping];
        if (!import_string(im, &copy.file, st) || !import_string(im, &copy.build_id, st) ||
            !intern_item(&im->db->mappings, &im->db->mapping_index, &copy, &id, st))
            return false;
        *known = id + 1;
    }
    *mapping = *known - 1;
    return true;
}

static bool import_function(struct importer *im, uint64_t *function, struct status *st) {
    uint32_t *known = &im->function_ids[*function], id;
    if (!*known) {
        struct function copy = im->functions[*function];
        if (!import_string(im, &copy.name, st) || !import_string(im, &copy.system_name, st) ||
            !import_string(im, &copy.file, st) || !import_string(im, &copy.kind, st) ||
            !intern_item(&im->db->functions, &im->db->function_index, &copy, &id, st))
            return false;
        *known = id + 1;
    }
    *function = *known - 1;
    return true;
}

static bool same_location(const struct symdb *db, const struct location *known,
                          const struct location *location, const struct line *lines) {
    if (known->address != location->address || known->mapping != location->mapping ||
        known->line_count != location->line_count || known->is_folded != location->is_folded)
        return false;
    for (uint32_t i = 0; i < known->line_count; i++) {
        const struct line *line = &db->lines.at[known->first_line + i];
        if (line->function != lines[i].function || line->number != lines[i].number)
            return false;
    }
    return true;
}

static bool intern_location(struct symdb *db, struct location location, const struct line *lines,
                            uint32_t *id, struct status *st) {
    uint64_t hash = hash_u64(hash_u64(location.address) ^ location.mapping);
    for (uint32_t i = 0; i < location.line_count; i++)
        hash = hash_u64(hash_u64(hash ^ lines[i].function) ^ (uint64_t)lines[i].number);
    struct hashindex_probe probe = hashindex_probe(&db->location_index, hash);
    while (hashindex_next(&probe, id))
        if (same_location(db, &db->locations.at[*id], &location, lines))
            return true;
    if (location.line_count > UINT32_MAX - db->lines.len)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a service has more than 2^32 lines");
    if (!vec_reserve(&db->lines, location.line_count, st) || !vec_reserve(&db->locations, 1, st) ||
        !hashindex_add(&db->location_index, hash, db->locations.len, st))
        return false;
    location.first_line = (uint32_t)db->lines.len;
    for (uint32_t i = 0; i < location.line_count; i++)
        db->lines.at[db->lines.len++] = lines[i];
    *id = (uint32_t)db->locations.len;
    db->locations.at[db->locations.len++] = location;
    return true;
}

static bool learn_location(struct importer *im, uint32_t location, struct status *st) {
    struct location copy = im->locations[location];
    copy.is_folded = copy.is_folded != 0;
    if (!import_mapping(im, &copy.mapping, st) || !vec_reserve(&im->scratch, copy.line_count, st))
        return false;
    for (uint32_t i = 0; i < copy.line_count; i++) {
        im->scratch.at[i] = im->lines[copy.first_line + i];
        if (!import_function(im, &im->scratch.at[i].function, st))
            return false;
    }
    uint32_t id;
    if (!intern_location(im->db, copy, im->scratch.at, &id, st))
        return false;
    im->location_ids[location] = id + 1;
    return true;
}

static inline bool import_location(struct importer *im, uint32_t location, uint32_t *id,
                                   struct status *st) {
    if (!im->location_ids[location] && !learn_location(im, location, st))
        return false;
    *id = im->location_ids[location] - 1;
    return true;
}

static inline bool intern_node(struct symdb *db, struct stack_node node, uint32_t *id,
                               struct status *st) {
    uint64_t hash = hash_u64(numtab_pair(node.parent, node.location));
    struct hashindex_probe probe = hashindex_probe(&db->node_index, hash);
    while (hashindex_next(&probe, id))
        if (db->nodes.at[*id].parent == node.parent && db->nodes.at[*id].location == node.location)
            return true;
    if (!vec_reserve(&db->nodes, 1, st) || !hashindex_add(&db->node_index, hash, db->nodes.len, st))
        return false;
    *id = (uint32_t)db->nodes.len;
    db->nodes.at[db->nodes.len++] = node;
    return true;
}

static bool is_stack(const struct symdb *db, uint32_t node, const uint32_t *locations,
                     uint32_t depth) {
    for (uint32_t i = 0; i < depth; i++, node = db->nodes.at[node].parent)
        if (!node || db->nodes.at[node].location != locations[i])
            return false;
    return !node;
}

/* Stacks have few roots, so one mostly starts as the last did, and that far needs no lookup. */
static bool add_stack(struct importer *im, uint32_t depth, uint32_t *id, struct status *st) {
    if (depth > im->path.len && !vec_reserve(&im->path, depth - im->path.len, st))
        return false;
    const uint32_t *root = im->stack.at + depth - 1;
    struct stack_step *path = im->path.at;
    size_t shared = 0;
    while (shared < depth && shared < im->path.len && path[shared].location == *(root - shared))
        shared++;
    *id = shared ? path[shared - 1].node : 0;
    for (im->path.len = shared; im->path.len < depth; im->path.len++) {
        uint32_t location = *(root - im->path.len);
        if (!intern_node(im->db, (struct stack_node){*id, location}, id, st))
            return false;
        path[im->path.len] = (struct stack_step){location, *id};
    }
    return true;
}

/* Most stacks were seen in the previous profile, so one lookup of the whole stack comes before a
 * lookup for each frame. */
static bool import_sample(struct importer *im, const uint32_t *frames, uint32_t depth, uint32_t *id,
                          struct status *st) {
    if (!vec_reserve(&im->stack, depth, st))
        return false;
    for (uint32_t i = 0; i < depth; i++)
        if (!import_location(im, frames[i], &im->stack.at[i], st))
            return false;
    uint64_t hash = hash_bytes(im->stack.at, depth * sizeof *im->stack.at);
    struct hashindex_probe probe = hashindex_probe(&im->db->stack_index, hash);
    while (hashindex_next(&probe, id))
        if (is_stack(im->db, *id, im->stack.at, depth))
            return true;
    return add_stack(im, depth, id, st) && hashindex_add(&im->db->stack_index, hash, *id, st);
}

bool symdb_import_samples(struct symdb *db, const struct profile *profile, uint32_t *stacks,
                          struct status *st) {
    struct importer im = IMPORTER_OF(db, profile);
    bool ok = importer_start(&im, profile->strings.len, profile->mappings.len,
                             profile->functions.len, profile->locations.len, st);
    for (size_t i = 0; ok && i < profile->samples.len; i++) {
        const struct sample *sample = &profile->samples.at[i];
        if (stacks[i] && sample->depth)
            ok = import_sample(&im, profile->frames.at + sample->first_frame, sample->depth,
                               &stacks[i], st);
        else
            stacks[i] = 0;
    }
    importer_release(&im);
    return ok;
}

bool symdb_import_nodes(struct symdb *db, const struct symdb *from, uint32_t *stacks,
                        struct status *st) {
    struct importer im = IMPORTER_OF(db, from);
    bool ok = importer_start(&im, from->strings.len, from->mappings.len, from->functions.len,
                             from->locations.len, st);
    for (size_t i = from->nodes.len; i-- > 1;)
        stacks[from->nodes.at[i].parent] |= stacks[i];
    stacks[0] = 0;
    for (size_t i = 1; ok && i < from->nodes.len; i++) {
        struct stack_node node = {.parent = stacks[from->nodes.at[i].parent]};
        if (stacks[i])
            ok = import_location(&im, from->nodes.at[i].location, &node.location, st) &&
                 intern_node(db, node, &stacks[i], st);
    }
    importer_release(&im);
    return ok;
}
