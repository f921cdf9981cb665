/* Builds the tree of stacks, and finds the witnesses of every context in one pass down it. */
#include "ingest/golang/repair.h"

/* In recursion a node ends runs of many lengths. Following only the longest keeps time linear,
 * and a tree so large that they would pass the budget follows fewer. */
enum { MOST_MATCHES = 16, MATCH_BUDGET = 1 << 21 };

/* A node, as the end of a run that equals a context. */
struct match {
    uint32_t context; /* the node that the context ends in */
    uint32_t site;
    uint32_t length;
};

struct node_facts {
    uint32_t weight;
    uint32_t first_match; /* a node's matches end where the next node's begin */
    uint32_t witnesses;   /* of the context that ends here */
    uint32_t context;     /* the longest one on the way to it that has any */
};

struct gathering {
    const struct profile *profile;
    const struct cut_stacks *cut;
    const struct pass *pass;
    struct evidence *evidence;
    /* A stack's new nodes are added in a row, so most children are the very next node. The index
     * holds only the others. */
    struct hashindex branches;
    VEC(uint8_t) has_branches;
    /* Nodes, by a hash of their path. As that does not wait for the previous step down the tree,
     * the steps of a stack overlap in the processor. */
    uint32_t *guesses;
    unsigned guess_shift;
    bool *in_context; /* by location */
    uint32_t *roots;  /* nodes, by location */
    struct ids ends;  /* the last node of each stack in the tree */
    struct node_facts *facts;
    VEC(struct match) matches;
};

static uint64_t branch_hash(uint32_t parent, uint32_t location) {
    return hash_u64(numtab_pair(parent, location));
}

/* 0 if there is none. The node after the last is a blank one, so it can be looked at. */
static inline uint32_t find_child(const struct gathering *g, uint32_t parent, uint32_t location) {
    const struct frame_node *nodes = g->evidence->nodes.at;
    if (nodes[parent + 1].location == location && nodes[parent + 1].parent == parent)
        return parent + 1;
    if (!g->has_branches.at[parent])
        return 0;
    struct hashindex_probe probe = hashindex_probe(&g->branches, branch_hash(parent, location));
    for (uint32_t child; hashindex_next(&probe, &child);)
        if (nodes[child].parent == parent && nodes[child].location == location)
            return child;
    return 0;
}

/* Adds `count` frames, which are leaf first, below *node, and moves that to the last of them. */
static bool add_nodes(struct gathering *g, const uint32_t *frames, uint32_t count, uint32_t *node,
                      struct status *st) {
    struct evidence *evidence = g->evidence;
    size_t first = evidence->nodes.len;
    if (!vec_reserve(&evidence->nodes, count + 1, st) ||
        !vec_resize(&g->has_branches, first + count, st) ||
        !hashindex_add(&g->branches, branch_hash(*node, frames[count - 1]), first, st))
        return false;
    g->has_branches.at[*node] = true;
    if (!*node)
        g->roots[frames[count - 1]] = (uint32_t)first;
    while (count--) {
        evidence->nodes.at[evidence->nodes.len] = (struct frame_node){*node, frames[count]};
        *node = (uint32_t)evidence->nodes.len++;
    }
    evidence->nodes.at[evidence->nodes.len] = (struct frame_node){0};
    return true;
}

static bool add_stack(struct gathering *g, const uint32_t *frames, uint32_t depth,
                      struct status *st) {
    const struct frame_node *nodes = g->evidence->nodes.at;
    uint32_t node = 0;
    for (uint64_t path = 0; depth; depth--) {
        uint32_t location = frames[depth - 1];
        path = (path + location + 1) * UINT64_C(0x9e3779b97f4a7c15);
        uint32_t *guess = &g->guesses[path >> g->guess_shift], child = *guess;
        if (!child || nodes[child].parent != node || nodes[child].location != location) {
            child = node ? find_child(g, node, location) : g->roots[location];
            if (!child)
                break;
            *guess = child;
        }
        node = child;
    }
    if (depth && !add_nodes(g, frames, depth, &node, st))
        return false;
    return vec_push(&g->ends, node, st);
}

/* How many outer frames of a stack can be part of a context or a witness. */
static uint32_t useful_depth(const struct gathering *g, const struct sample *sample) {
    if (!sample->depth)
        return 0;
    const uint32_t *frames = g->profile->frames.at + sample->first_frame;
    const bool *is_false_root = g->cut->is_false_root;
    uint32_t inner = 0, depth = sample->depth;
    while (inner < depth && !is_false_root[frames[inner]])
        inner++;
    if (inner == depth)
        return 0;
    for (uint32_t run = 1; inner && run < g->pass->reach && g->in_context[frames[inner - 1]]; run++)
        inner--;
    return depth - inner;
}

static bool mark_contexts(struct gathering *g, struct status *st) {
    const struct profile *profile = g->profile;
    g->in_context = mem_array(profile->locations.len, sizeof(bool), st);
    for (size_t i = 0; g->in_context && i < g->cut->samples.len; i++) {
        struct sample sample = profile->samples.at[g->cut->samples.at[i]];
        for (uint32_t n = 1; n <= sample.depth && n <= g->pass->reach; n++)
            g->in_context[profile->frames.at[sample.first_frame + sample.depth - n]] = true;
    }
    return g->in_context != NULL;
}

static bool build_tree(struct gathering *g, struct status *st) {
    const struct profile *profile = g->profile;
    const struct cut_stacks *cut = g->cut;
    struct ids *cut_ends = &g->evidence->context_of_cut;
    g->roots = mem_array(profile->locations.len, sizeof *g->roots, st);
    g->guess_shift = (unsigned)__builtin_clzll(profile->samples.len) - 1;
    g->guesses = mem_array(UINT64_C(1) << (64 - g->guess_shift), sizeof *g->guesses, st);
    if (!g->roots || !g->guesses || !vec_resize(&g->evidence->nodes, 1, st) ||
        !vec_reserve(cut_ends, cut->samples.len, st) ||
        !hashindex_reserve(&g->branches, cut->samples.len, st))
        return false;
    size_t spacing = 1 + profile->samples.len / g->pass->samples;
    for (size_t i = 0, next_searched = 0; i < profile->samples.len; i++) {
        const struct sample *sample = &profile->samples.at[i];
        bool is_cut = cut_ends->len < cut->samples.len && cut->samples.at[cut_ends->len] == i;
        uint32_t depth = 0;
        if (i == next_searched) {
            depth = useful_depth(g, sample);
            next_searched += spacing;
        } else if (is_cut) {
            depth = sample->depth < g->pass->reach ? sample->depth : g->pass->reach;
        }
        if (!depth)
            continue;
        if (!add_stack(g, profile->frames.at + sample->first_frame + sample->depth - depth, depth,
                       st))
            return false;
        if (is_cut)
            cut_ends->at[cut_ends->len++] = g->ends.at[g->ends.len - 1];
    }
    return true;
}

static bool weigh_nodes(struct gathering *g, struct status *st) {
    const struct evidence *evidence = g->evidence;
    g->facts = mem_array(evidence->nodes.len + 1, sizeof *g->facts, st);
    if (!g->facts)
        return false;
    for (size_t i = 0; i < g->ends.len; i++)
        g->facts[g->ends.at[i]].weight++;
    for (size_t node = evidence->nodes.len; --node;)
        g->facts[evidence->nodes.at[node].parent].weight += g->facts[node].weight;
    return true;
}

/* The hash is of functions, so that paths which differ only in lines vote together. It has no
 * seed, as the outcome must be the same everywhere; a collision can only pool two votes. */
static void lengthen(struct stretch *stretch, const struct profile *profile, uint32_t index) {
    const struct location *location = &profile->locations.at[index];
    uint32_t lines = location->line_count < UINT8_MAX ? location->line_count : UINT8_MAX;
    for (uint32_t i = 0; i < lines || !i; i++) {
        uint64_t name =
            lines ? profile->lines.at[location->first_line + i].function : ~(uint64_t)index;
        stretch->hash += hash_next(&name) * stretch->scale;
        stretch->scale *= UINT64_C(0xd1342543de82ef95);
    }
    stretch->length++;
}

static bool add_site(struct gathering *g, uint32_t caller, struct status *st) {
    const struct frame_node *nodes = g->evidence->nodes.at;
    struct call_site site = {.to_top = {.node = caller, .scale = 1}};
    for (uint32_t node = caller; node; node = nodes[node].parent) {
        lengthen(&site.to_top, g->profile, nodes[node].location);
        if (!site.to_entry.length && nodes[node].parent && g->cut->is_entry[nodes[node].location])
            site.to_entry = site.to_top;
    }
    return vec_push(&g->evidence->sites, site, st);
}

static void add_match(struct gathering *g, struct match match) {
    g->matches.at[g->matches.len++] = match;
    g->facts[match.context].witnesses++;
}

/* A node continues the matches of its parent, and starts one if it is a false root. */
static bool find_matches(struct gathering *g, struct status *st) {
    const struct evidence *evidence = g->evidence;
    size_t most = 1 + MATCH_BUDGET / evidence->nodes.len;
    most = most < MOST_MATCHES ? most : MOST_MATCHES;
    for (size_t node = 1; node < evidence->nodes.len; node++) {
        struct frame_node at = evidence->nodes.at[node];
        size_t first = g->matches.len;
        if (!vec_reserve(&g->matches, most, st))
            return false;
        g->facts[node].first_match = (uint32_t)first;
        for (size_t i = g->facts[at.parent].first_match; i < g->facts[at.parent + 1].first_match;
             i++) {
            struct match match = g->matches.at[i];
            if (match.length++ >= g->pass->reach)
                continue;
            match.context = find_child(g, match.context, at.location);
            if (match.context)
                add_match(g, match);
        }
        if (at.parent && g->cut->is_false_root[at.location] && g->matches.len - first < most) {
            add_match(g, (struct match){g->roots[at.location], (uint32_t)evidence->sites.len, 1});
            if (!add_site(g, at.parent, st))
                return false;
        }
    }
    g->facts[evidence->nodes.len].first_match = (uint32_t)g->matches.len;
    return true;
}

static bool number_contexts(struct gathering *g, struct status *st) {
    struct evidence *evidence = g->evidence;
    uint32_t witnesses = 0;
    if (!vec_resize(&evidence->contexts, CONTEXT_UNKNOWN + 1, st))
        return false;
    for (size_t node = 1; node < evidence->nodes.len; node++) {
        struct frame_node at = evidence->nodes.at[node];
        struct node_facts *facts = &g->facts[node];
        facts->context = !at.parent && g->cut->is_false_root[at.location]
                             ? CONTEXT_UNKNOWN
                             : g->facts[at.parent].context;
        if (!facts->witnesses)
            continue;
        struct context context = {.shorter = facts->context, .first_witness = witnesses};
        facts->context = (uint32_t)evidence->contexts.len;
        witnesses += facts->witnesses;
        if (!vec_push(&evidence->contexts, context, st))
            return false;
    }
    for (size_t i = 0; i < evidence->context_of_cut.len; i++)
        evidence->context_of_cut.at[i] = g->facts[evidence->context_of_cut.at[i]].context;
    return true;
}

static bool list_witnesses(struct gathering *g, struct status *st) {
    struct evidence *evidence = g->evidence;
    if (!vec_reserve(&evidence->witnesses, g->matches.len, st))
        return false;
    evidence->witnesses.len = g->matches.len;
    for (size_t node = 1; node < evidence->nodes.len; node++) {
        const struct node_facts *facts = &g->facts[node];
        for (size_t i = facts->first_match; i < facts[1].first_match; i++) {
            struct match match = g->matches.at[i];
            struct context *context = &evidence->contexts.at[g->facts[match.context].context];
            evidence->witnesses.at[context->first_witness + context->witness_count++] =
                (struct witness){match.site, facts->context, facts->weight};
        }
    }
    return true;
}

bool repair_gather(const struct profile *profile, const struct cut_stacks *cut,
                   const struct pass *pass, struct evidence *evidence, struct status *st) {
    struct gathering g = {.profile = profile, .cut = cut, .pass = pass, .evidence = evidence};
    bool ok = mark_contexts(&g, st) && build_tree(&g, st) && weigh_nodes(&g, st) &&
              find_matches(&g, st) && number_contexts(&g, st) && list_witnesses(&g, st);
    hashindex_release(&g.branches);
    vec_release(&g.has_branches);
    mem_free(g.guesses);
    mem_free(g.in_context);
    mem_free(g.roots);
    vec_release(&g.ends);
    mem_free(g.facts);
    vec_release(&g.matches);
    return ok;
}
