/* Knuth, Morris and Pratt's search, with a state for each level of the walk. In a tree, many
 * siblings can fall back from the same state, so the usual amortising does not hold. Knuth's table,
 * which passes over states that expect the same name, bounds each fall to a logarithm of the site's
 * length: under 20 steps for the longest. */
#include "querier/graph/call_tree/occurrences.h"

#define NO_STATE UINT32_MAX

/* A state is how many of the names have matched. */
struct state {
    uint32_t expects;   /* a frame of the forest; TREE_NO_FRAME if none will do */
    uint32_t otherwise; /* the state to try next, or NO_STATE */
};

struct level {
    uint32_t node, state;
};

/* NO_STATE + 1 is 0, the state in which nothing has matched. */
static uint32_t advance(const struct state *states, uint32_t state, uint32_t frame) {
    while (state != NO_STATE && states[state].expects != frame)
        state = states[state].otherwise;
    return state + 1;
}

static void link_states(struct state *states, uint32_t len) {
    for (uint32_t i = 1, border = 0; i <= len; i++) {
        bool is_alike = i < len && states[i].expects == states[border].expects;
        states[i].otherwise = is_alike ? states[border].otherwise : border;
        border = advance(states, border, states[i].expects);
    }
}

static struct state *make_states(const struct forest *forest, struct call_tree_site site,
                                 struct status *st) {
    struct state *states = mem_array_raw(site.len + 1, sizeof *states, st);
    for (size_t i = 0; states && i <= site.len; i++) {
        struct frame_range found =
            i < site.len ? forest_find(forest, site.at[i]) : (struct frame_range){0};
        states[i] = (struct state){found.count ? found.first : TREE_NO_FRAME, NO_STATE};
    }
    return states;
}

static bool walk(const struct forest_side *side, const struct state *states, uint32_t len,
                 bool anywhere, struct occurrences *out, struct status *st) {
    VEC(struct level) path = {0};
    bool ok = vec_push(&path, ((struct level){0}), st);
    for (uint32_t node = 1, next; ok && node < side->tree->count; node = next) {
        next = side->ends[node];
        ok = cancel_step(0, st);
        if (!ok || !forest_total(side, node))
            continue;
        while (path.at[path.len - 1].node != side->tree->parent[node])
            path.len--;
        uint32_t state = advance(states, path.at[path.len - 1].state, forest_frame(side, node));
        ok = vec_push(&path, ((struct level){node, state}), st);
        if (ok && state == len)
            ok = vec_push(out, ((struct occurrence){path.at[path.len - len].node, node}), st);
        if (anywhere || (state && state < len))
            next = node + 1;
    }
    vec_release(&path);
    return ok;
}

bool occurrences_find(const struct forest *forest, const struct forest_side *side,
                      struct call_tree_site site, bool anywhere, struct occurrences *out,
                      struct status *st) {
    if (!site.len)
        return !side->x[side->tree->count] || vec_push(out, ((struct occurrence){0}), st);
    struct state *states = make_states(forest, site, st);
    if (!states)
        return false;
    if (anywhere)
        link_states(states, (uint32_t)site.len);
    bool ok = walk(side, states, (uint32_t)site.len, anywhere, out, st);
    mem_free(states);
    return ok;
}
