/* Canonical order. Each table is sorted after those that it refers to, by their ranks. */
#include "pkg/model/preorder.h"
#include "symdb/symdb.h"

struct sorter {
    const struct symdb *from;
    struct symdb *to;
    uint32_t *order;                                      /* of the table being sorted */
    uint32_t *strings, *mappings, *functions, *locations; /* old id to new */
};

typedef int compare_ids(const struct sorter *s, uint32_t a, uint32_t b);

static int compare_keys(const uint64_t *a, const uint64_t *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (a[i] != b[i])
            return COMPARE(a[i], b[i]);
    return 0;
}

static int compare_strings(const struct sorter *s, uint32_t a, uint32_t b) {
    return str_compare(s->from->strings.at[a], s->from->strings.at[b]);
}

static struct mapping new_mapping(const struct sorter *s, uint32_t id) {
    struct mapping m = s->from->mappings.at[id];
    m.file = s->strings[m.file];
    m.build_id = s->strings[m.build_id];
    return m;
}

static int compare_mappings(const struct sorter *s, uint32_t left, uint32_t right) {
    struct mapping a = new_mapping(s, left), b = new_mapping(s, right);
    return compare_keys((uint64_t[]){a.file, a.build_id, a.start, a.limit, a.offset, a.flags},
                        (uint64_t[]){b.file, b.build_id, b.start, b.limit, b.offset, b.flags}, 6);
}

static struct function new_function(const struct sorter *s, uint32_t id) {
    struct function f = s->from->functions.at[id];
    f.name = s->strings[f.name];
    f.system_name = s->strings[f.system_name];
    f.file = s->strings[f.file];
    f.kind = s->strings[f.kind];
    return f;
}

static int compare_functions(const struct sorter *s, uint32_t left, uint32_t right) {
    struct function a = new_function(s, left), b = new_function(s, right);
    return compare_keys(
        (uint64_t[]){a.name, a.system_name, a.file, a.kind, (uint64_t)a.start_line, a.flags},
        (uint64_t[]){b.name, b.system_name, b.file, b.kind, (uint64_t)b.start_line, b.flags}, 6);
}

/* By their frames, outermost first, so that the tree of locations lies nearly as the tree of names
 * does, and adding one into the other runs through memory in order. */
static int compare_locations(const struct sorter *s, uint32_t left, uint32_t right) {
    const struct location *a = &s->from->locations.at[left], *b = &s->from->locations.at[right];
    for (uint32_t i = a->line_count, j = b->line_count; i-- && j--;) {
        const struct line *x = &s->from->lines.at[a->first_line + i];
        const struct line *y = &s->from->lines.at[b->first_line + j];
        if (x->function != y->function)
            return COMPARE(s->functions[x->function], s->functions[y->function]);
        if (x->number != y->number)
            return COMPARE(x->number, y->number);
    }
    return compare_keys(
        (uint64_t[]){a->line_count, s->mappings[a->mapping], a->address, a->is_folded},
        (uint64_t[]){b->line_count, s->mappings[b->mapping], b->address, b->is_folded}, 4);
}

struct comparison {
    const struct sorter *sorter;
    compare_ids *compare;
};

static int compare_through(const void *a, const void *b, void *arg) {
    const struct comparison *c = arg;
    return c->compare(c->sorter, *(const uint32_t *)a, *(const uint32_t *)b);
}

static void rank(const struct sorter *s, size_t count, compare_ids *compare, uint32_t *ranks) {
    for (uint32_t i = 0; i < count; i++)
        s->order[i] = i;
    vec_sort_with(s->order, count, sizeof *s->order, compare_through,
                  &(struct comparison){s, compare});
    for (uint32_t i = 0; i < count; i++)
        ranks[s->order[i]] = i;
}

/* The empty string and the blank mapping sort first, and the new database has them already. */
static bool sort_symbols(const struct sorter *s, struct status *st) {
    const struct symdb *from = s->from;
    struct symdb *to = s->to;
    if (!vec_resize(&to->strings, from->strings.len, st) ||
        !vec_resize(&to->mappings, from->mappings.len, st) ||
        !vec_resize(&to->functions, from->functions.len, st) ||
        !vec_resize(&to->locations, from->locations.len, st) ||
        !vec_reserve(&to->lines, from->lines.len, st))
        return false;
    rank(s, from->strings.len, compare_strings, s->strings);
    for (size_t i = 1; i < from->strings.len; i++)
        if (!arena_str(&to->strings.bytes, from->strings.at[s->order[i]], &to->strings.at[i], st))
            return false;
    rank(s, from->mappings.len, compare_mappings, s->mappings);
    for (size_t i = 1; i < from->mappings.len; i++)
        to->mappings.at[i] = new_mapping(s, s->order[i]);
    rank(s, from->functions.len, compare_functions, s->functions);
    for (size_t i = 0; i < from->functions.len; i++)
        to->functions.at[i] = new_function(s, s->order[i]);
    rank(s, from->locations.len, compare_locations, s->locations);
    for (size_t i = 0; i < from->locations.len; i++) {
        const struct location *old = &from->locations.at[s->order[i]];
        to->locations.at[i] =
            (struct location){old->address, s->mappings[old->mapping], (uint32_t)to->lines.len,
                              old->line_count, old->is_folded};
        for (uint32_t j = 0; j < old->line_count; j++) {
            const struct line *line = &from->lines.at[old->first_line + j];
            to->lines.at[to->lines.len++] =
                (struct line){line->number, s->functions[line->function]};
        }
    }
    return true;
}

static bool sort_nodes(const struct sorter *s, uint32_t *places, struct status *st) {
    uint32_t count = (uint32_t)s->from->nodes.len;
    uint32_t *parents = mem_array(2 * (size_t)count, sizeof *parents, st);
    if (!parents)
        return false;
    uint32_t *ranks = parents + count, kept;
    for (uint32_t i = 1; i < count; i++) {
        parents[i] = s->from->nodes.at[i].parent;
        ranks[i] = s->locations[s->from->nodes.at[i].location];
    }
    bool ok = preorder_number(count, parents, ranks, (uint32_t)s->from->locations.len, places,
                              &kept, st) &&
              vec_resize(&s->to->nodes, count, st);
    for (uint32_t i = 1; ok && i < count; i++)
        s->to->nodes.at[places[i]] = (struct stack_node){places[parents[i]], ranks[i]};
    mem_free(parents);
    return ok;
}

struct symdb *symdb_sort(struct symdb *db, uint32_t *places, struct status *st) {
    hashindex_release(&db->node_index);
    size_t symbols = db->strings.len + db->mappings.len + db->functions.len + db->locations.len;
    struct sorter s = {.from = db, .order = mem_array_raw(2 * symbols, sizeof *s.order, st)};
    if (!s.order)
        return NULL;
    s.strings = s.order + symbols;
    s.mappings = s.strings + db->strings.len;
    s.functions = s.mappings + db->mappings.len;
    s.locations = s.functions + db->functions.len;
    s.to = symdb_new(st);
    if (s.to && !(sort_symbols(&s, st) && sort_nodes(&s, places, st))) {
        symdb_free(s.to);
        s.to = NULL;
    }
    mem_free(s.order);
    return s.to;
}
