/* Encoded, as varints: the numbers of paths, columns and names; each name, sized, with its column;
 * and until the bytes end each node's parent, name and column. */
#include "querier/analysis/layout.h"

#include "querier/analysis/samples.h"

#define NONE UINT32_MAX
#define INTERRUPTION (UINT32_MAX - 1)
#define LIGHTEST_PATH (1.0 / 4096) /* of the whole */
#define SAME_PATH 0.98             /* of the first node of a column */
#define WAITING 0.15               /* of the whole */

struct self {
    int64_t value;
    uint32_t frame;
};

static int compare_selves(const void *left, const void *right) {
    const struct self *a = left, *b = right;
    int order = COMPARE(b->value, a->value);
    return order ? order : COMPARE(a->frame, b->frame);
}

struct chooser {
    const struct tree *tree;
    struct layout *out;
    struct self *selves; /* the heaviest first */
    size_t waiting;      /* how many of them */
    int64_t *totals;     /* of each node, without the waiting */
    uint32_t *ends;
    uint32_t *heads, *nodes; /* of a heavy node: the first of its column, and its own in `out` */
};

static bool rank_selves(struct chooser *c, bool has_waiting, struct status *st) {
    const struct tree *tree = c->tree;
    if (!(c->selves = mem_array(tree->frame_count, sizeof *c->selves, st)))
        return false;
    for (uint32_t i = 0; i < tree->frame_count; i++)
        c->selves[i].frame = i;
    for (uint32_t i = 1; i < tree->count; i++)
        c->selves[tree->frame[i]].value += tree->self[i];
    if (!cancel_sort(c->selves, tree->frame_count, sizeof *c->selves, compare_selves, st))
        return false;
    while (has_waiting && c->waiting < tree->frame_count &&
           (double)c->selves[c->waiting].value > WAITING * (double)tree->total)
        c->waiting++;
    return true;
}

static bool add_totals(struct chooser *c, struct status *st) {
    const struct tree *tree = c->tree;
    if (!(c->totals = mem_array(tree->count, sizeof *c->totals, st)))
        return false;
    for (uint32_t i = tree->count - 1; i > 0; i--) {
        bool waits = false;
        for (size_t j = 0; j < c->waiting; j++)
            waits |= c->selves[j].frame == tree->frame[i];
        c->totals[i] += waits ? 0 : tree->self[i];
        c->totals[tree->parent[i]] += c->totals[i];
    }
    return true;
}

static uint32_t next_heavy(const struct chooser *c, uint32_t node, double least) {
    while (node < c->tree->count && (double)c->totals[node] <= least)
        node = c->ends[node];
    return node;
}

/* Sets the heads, and gives the number of columns. */
static uint32_t try_paths(const struct chooser *c, double least) {
    uint32_t columns = 1;
    for (uint32_t i = next_heavy(c, 1, least); i < c->tree->count;
         i = next_heavy(c, i + 1, least)) {
        uint32_t head = c->heads[c->tree->parent[i]];
        bool shares = (double)c->totals[i] >= SAME_PATH * (double)c->totals[head];
        c->heads[i] = shares ? head : i;
        columns += !shares;
    }
    return columns;
}

static bool add_name(struct layout *layout, struct str name, uint32_t *id, struct status *st) {
    return strtab_intern(&layout->names, name, id, st) &&
           (*id < layout->selves.len || vec_push(&layout->selves, NONE, st));
}

static bool add_paths(struct chooser *c, struct status *st) {
    const struct tree *tree = c->tree;
    struct layout *out = c->out;
    double least = LIGHTEST_PATH * (double)c->totals[0];
    while (try_paths(c, least) > LAYOUT_MOST_PATHS)
        least *= 1.25;
    out->path_count = 1;
    if (!vec_push(&out->paths, 0, st))
        return false;
    for (uint32_t i = next_heavy(c, 1, least); i < tree->count; i = next_heavy(c, i + 1, least)) {
        uint32_t parent = c->nodes[tree->parent[i]], name;
        uint32_t column = c->heads[i] == i ? out->path_count++ : out->paths.at[parent];
        if (!add_name(out, tree->frames[tree->frame[i]].name, &name, st) ||
            !numtab_add(&out->calls, numtab_pair(parent, name), &c->nodes[i], st) ||
            !vec_push(&out->paths, column, st))
            return false;
        c->nodes[i]++;
    }
    return true;
}

static bool add_selves(struct chooser *c, struct status *st) {
    struct layout *out = c->out;
    uint32_t next = out->path_count;
    for (size_t i = 0; i < c->tree->frame_count && c->selves[i].value; i++) {
        uint32_t name;
        if (next == out->path_count + LAYOUT_MOST_SELVES)
            break;
        if (!add_name(out, c->tree->frames[c->selves[i].frame].name, &name, st))
            return false;
        out->selves.at[name] = i < c->waiting ? 0 : next++;
    }
    for (size_t i = 0; i < out->selves.len; i++)
        out->selves.at[i] = out->selves.at[i] == NONE ? next : out->selves.at[i];
    out->column_count = next + 1;
    return true;
}

bool layout_choose(const struct tree *tree, bool has_waiting, struct layout *out,
                   struct status *st) {
    *out = (struct layout){0};
    struct chooser c = {tree, .out = out};
    bool ok = rank_selves(&c, has_waiting, st) && add_totals(&c, st) &&
              (c.ends = tree_ends(tree, st)) &&
              (c.heads = mem_array(tree->count, sizeof *c.heads, st)) &&
              (c.nodes = mem_array(tree->count, sizeof *c.nodes, st)) && add_paths(&c, st) &&
              add_selves(&c, st);
    mem_free(c.selves);
    mem_free(c.totals);
    mem_free(c.ends);
    mem_free(c.heads);
    mem_free(c.nodes);
    return ok;
}

void layout_release(struct layout *layout) {
    strtab_release(&layout->names);
    numtab_release(&layout->calls);
    vec_release(&layout->paths);
    vec_release(&layout->selves);
}

static void find_places(const struct layout *layout, const struct tree *tree, const uint32_t *names,
                        uint32_t *nodes, struct place *places) {
    uint16_t last = (uint16_t)(layout->column_count - 1);
    nodes[0] = 0;
    places[0] = (struct place){0, last};
    for (uint32_t i = 1; i < tree->count; i++) {
        uint32_t parent = tree->parent[i], name = names[tree->frame[i]], call;
        if (name == INTERRUPTION) {
            nodes[i] = NONE;
            places[i] = places[parent];
            continue;
        }
        bool goes_on = nodes[parent] != NONE && name != NONE &&
                       numtab_find(&layout->calls, numtab_pair(nodes[parent], name), &call);
        nodes[i] = goes_on ? call + 1 : NONE;
        places[i].path = goes_on ? (uint16_t)layout->paths.at[call + 1] : places[parent].path;
        places[i].self = name == NONE ? last : (uint16_t)layout->selves.at[name];
    }
    for (uint32_t i = 1; i < tree->count; i++)
        if (!places[i].self)
            places[i] = (struct place){last, last};
}

struct place *layout_places(const struct layout *layout, const struct tree *tree,
                            struct status *st) {
    struct place *places = NULL;
    uint32_t *names = mem_array_raw((size_t)tree->frame_count + tree->count, sizeof *names, st);
    if (names && (places = mem_array_raw(tree->count, sizeof *places, st))) {
        for (uint32_t i = 0; i < tree->frame_count; i++)
            if (is_interruption(tree->frames[i].name))
                names[i] = INTERRUPTION;
            else if (!strtab_find(&layout->names, tree->frames[i].name, &names[i]))
                names[i] = NONE;
        find_places(layout, tree, names, names + tree->frame_count, places);
    }
    mem_free(names);
    return places;
}

void layout_encode(const struct layout *layout, struct buf *out) {
    buf_varints(out, layout->path_count, layout->column_count, layout->names.len);
    for (size_t i = 0; i < layout->names.len; i++) {
        buf_sized(out, layout->names.at[i]);
        buf_varint(out, layout->selves.at[i]);
    }
    for (size_t i = 0; i < layout->calls.len; i++)
        buf_varints(out, layout->calls.at[i] >> 32, (uint32_t)layout->calls.at[i],
                    layout->paths.at[i + 1]);
}

static bool malformed(struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "the layout of the columns is malformed");
}

bool layout_decode(struct cursor *in, struct layout *out, struct status *st) {
    *out = (struct layout){0};
    uint32_t names, id, column;
    if (!cursor_below(in, LAYOUT_MOST_PATHS + 1, &out->path_count) ||
        !cursor_below(in, LAYOUT_MOST_COLUMNS + 1, &out->column_count) ||
        out->column_count <= out->path_count || !cursor_count(in, &names))
        return malformed(st);
    for (uint32_t i = 0; i < names; i++) {
        struct str name;
        if (!cursor_sized(in, &name) || !cursor_below(in, out->column_count, &column))
            return malformed(st);
        if (!add_name(out, name, &id, st))
            return false;
        out->selves.at[id] = column;
    }
    if (!vec_push(&out->paths, 0, st))
        return false;
    for (uint32_t parent, name; in->left;) {
        if (!cursor_below(in, out->paths.len, &parent) ||
            !cursor_below(in, out->names.len, &name) ||
            !cursor_below(in, out->path_count, &column) ||
            numtab_find(&out->calls, numtab_pair(parent, name), &id))
            return malformed(st);
        if (!numtab_add(&out->calls, numtab_pair(parent, name), &id, st) ||
            !vec_push(&out->paths, column, st))
            return false;
    }
    return true;
}
