/* A node of the outline stands for a set of the forest's nodes, its members, that have one path. To
 * expand it, each member takes a step: down to its children, or if inverted, up to its parent. The
 * steps are grouped by frame, and the groups that could survive become its children.
 *
 * The threshold rises as nodes are met, which keeps most light ones out. They are expanded in
 * descending order, so it is final once `max_nodes` have been, and none is expanded in vain. */
#include "querier/graph/outline.h"

#include "pkg/base/size.h"
#include "querier/graph/frontier.h"
#include "querier/graph/select.h"

struct member {
    uint32_t node;
    uint32_t origin : 31, side : 1; /* the node whose value it carries */
};

struct members {
    VEC_OF(struct member);
};

struct stretch { /* of the members */
    size_t first, count;
};

/* The steps of one expansion that reach a frame. */
struct group {
    int64_t total[OUTLINE_SIDES], inferred[OUTLINE_SIDES];
    size_t count; /* of steps; then where its next member goes, plus 1, or 0 if it is not kept */
};

struct outliner {
    const struct forest *forest;
    struct cut cut;
    const struct cancel *cancel;
    struct outline *out;
    const struct forest_side
        *twin; /* the baseline, if a member of the own side stands for it too */

    VEC(struct stretch) stretches; /* of each node */
    struct members members, steps;
    struct group *groups; /* by frame; zeros between expansions */
    struct ids reached;   /* frames */

    struct frontier waiting;
    bool is_final;        /* the threshold is known, so nodes may be expanded in any order */
    VEC(int64_t) weights; /* of the nodes that have reached the threshold */
    size_t weights_kept;  /* when it was last raised */
};

static inline struct member member_at(uint32_t node, unsigned side) {
    return (struct member){node, node & INT32_MAX, side & 1};
}

static int64_t weight_of(const int64_t total[OUTLINE_SIDES]) {
    return total[0] > total[1] ? total[0] : total[1];
}

static bool raise_threshold(struct outliner *o, struct status *st) {
    size_t wanted = (size_t)o->cut.max_nodes, kept = 0;
    if (o->weights.len < wanted)
        return true;
    int64_t nth;
    if (!select_nth_largest(o->weights.at, o->weights.len, wanted, &nth, st))
        return false;
    if (nth > o->out->threshold)
        o->out->threshold = nth;
    for (size_t i = 0; i < o->weights.len; i++) {
        o->weights.at[kept] = o->weights.at[i];
        kept += o->weights.at[i] >= o->out->threshold;
    }
    o->weights.len = o->weights_kept = kept;
    return true;
}

static bool note_weight(struct outliner *o, int64_t weight, struct status *st) {
    return o->is_final || weight < o->out->threshold ||
           (vec_push(&o->weights, weight, st) &&
            (o->weights.len < 2 * o->weights_kept || raise_threshold(o, st)));
}

/* There is room for the step. */
static inline void take_step(struct outliner *o, struct member member, int64_t value) {
    const struct forest_side *side = &o->forest->sides[member.side];
    uint32_t own_frame = side->tree->frame[member.node], frame = side->frames[own_frame];
    struct group *group = &o->groups[frame];
    o->reached.at[o->reached.len] = frame;
    o->reached.len += !group->count++;
    group->total[member.side] += value;
    if (side->tree->has_inferred && side->tree->frames[own_frame].flags & FRAME_IS_INFERRED)
        group->inferred[member.side] += value;
    o->steps.at[o->steps.len++] = member;
}

static bool step_down(struct outliner *o, struct member member, struct status *st) {
    const struct forest_side *side = &o->forest->sides[member.side];
    for (uint32_t i = member.node + 1, end = side->ends[member.node]; i < end; i = side->ends[i]) {
        int64_t total = forest_total_to_cut(side, i);
        if (!vec_reserve(&o->steps, 1, st))
            return false;
        if (total)
            take_step(o, member_at(i, member.side), total);
    }
    return true;
}

static bool step_up(struct outliner *o, struct stretch stretch, struct status *st) {
    enum { AHEAD = 16 };
    if (!vec_reserve(&o->steps, stretch.count, st))
        return false;
    struct member *members = o->members.at + stretch.first;
    const struct forest_side *sides = o->forest->sides;
    for (size_t i = 0; i < stretch.count; i++)
        members[i].node = sides[members[i].side].tree->parent[members[i].node];
    for (size_t i = 0; i < stretch.count; i++) {
        struct member m = members[i], soon = members[i + AHEAD < stretch.count ? i + AHEAD : i];
        __builtin_prefetch(&sides[soon.side].self[soon.origin]);
        __builtin_prefetch(&sides[soon.side].tree->frame[soon.node]);
        if (m.node)
            take_step(o, m,
                      o->cut.from ? forest_total_to_cut(&sides[m.side], m.origin)
                                  : sides[m.side].self[m.origin]);
    }
    return true;
}

static bool step_to_leaves(struct outliner *o, unsigned s, struct status *st) {
    const struct forest_side *side = &o->forest->sides[s];
    if (!vec_reserve(&o->steps, side->tree->count, st))
        return false;
    for (uint32_t i = 1; i < side->tree->count; i++)
        if (side->self[i])
            take_step(o, member_at(i, s), side->self[i]);
    return true;
}

/* Sets the root's total, which is that of the function. */
static bool step_to_calls(struct outliner *o, unsigned s, struct status *st) {
    const struct forest_side *side = &o->forest->sides[s];
    struct frame_range function = forest_find(o->forest, *o->cut.from);
    int64_t sum = 0;
    for (uint32_t i = 1, count = side->tree->count; i < count; i++) {
        if (!frame_range_has(function, forest_frame(side, i)))
            continue;
        if (!vec_reserve(&o->steps, 1, st))
            return false;
        int64_t total = forest_total_to_cut(side, i);
        take_step(o, member_at(i, s), total);
        sum += total;
        i = side->ends[i] - 1;
    }
    o->out->at[0].total[s] = sum;
    return true;
}

static int compare_ids(const void *a, const void *b) {
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Takes the groups out of the node's self, and leaves in `reached` those that may survive. */
static bool choose_groups(struct outliner *o, struct outline_node *node, struct status *st) {
    for (size_t i = 0; i < o->reached.len; i++) {
        const struct group *group = &o->groups[o->reached.at[i]];
        for (size_t s = 0; s < OUTLINE_SIDES; s++) {
            node->self[s] -= group->total[s];
            node->inferred_below[s] += group->inferred[s];
        }
        if (!note_weight(o, weight_of(group->total), st))
            return false;
    }
    size_t kept = 0;
    bool ascend = true;
    for (size_t i = 0; i < o->reached.len; i++) {
        uint32_t frame = o->reached.at[i];
        if (weight_of(o->groups[frame].total) < o->out->threshold) {
            o->groups[frame] = (struct group){0};
            continue;
        }
        ascend &= !kept || o->reached.at[kept - 1] < frame;
        o->reached.at[kept++] = frame;
    }
    o->reached.len = kept;
    return ascend || cancel_sort(o->reached.at, kept, sizeof *o->reached.at, compare_ids, st);
}

static inline bool append(struct outliner *o, struct outline_node node, struct stretch stretch,
                          struct status *st) {
    if (o->out->len == INT32_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a tree has more than 2^31 nodes");
    int64_t weight = o->is_final ? 0 : weight_of(node.total);
    return frontier_add(&o->waiting, (uint32_t)o->out->len, weight, st) &&
           vec_push(o->out, node, st) && vec_push(&o->stretches, stretch, st);
}

/* Moves *end past the child's members. */
static bool add_child(struct outliner *o, uint32_t frame, uint32_t depth, size_t *end,
                      struct status *st) {
    struct group *group = &o->groups[frame];
    struct outline_node child = {.frame = frame,
                                 .depth = depth,
                                 .total = {group->total[0], group->total[1]},
                                 .inferred = {group->inferred[0], group->inferred[1]}};
    struct stretch stretch = {*end, group->count};
    *end += group->count;
    group->count = stretch.first + 1;
    return append(o, child, stretch, st);
}

/* Makes the node's children from the steps that were taken. Their members go from `end` on. */
static bool add_children(struct outliner *o, uint32_t id, size_t end, struct status *st) {
    struct outline_node *node = &o->out->at[id];
    for (size_t s = 0; s < OUTLINE_SIDES; s++)
        node->self[s] = node->total[s];
    if (!choose_groups(o, node, st))
        return false;
    uint32_t depth = node->depth + 1;
    node->first_child = (uint32_t)o->out->len;
    node->child_count = (uint32_t)o->reached.len;
    for (size_t i = 0; i < o->reached.len; i++)
        if (!add_child(o, o->reached.at[i], depth, &end, st))
            return false;
    if (end > o->members.len) {
        if (!vec_reserve(&o->members, end - o->members.len, st))
            return false;
        o->members.len = end;
    }
    for (size_t i = 0; o->reached.len && i < o->steps.len; i++) {
        struct member step = o->steps.at[i];
        struct group *group = &o->groups[forest_frame(&o->forest->sides[step.side], step.node)];
        if (group->count)
            o->members.at[group->count++ - 1] = step;
    }
    for (size_t i = 0; i < o->reached.len; i++)
        o->groups[o->reached.at[i]] = (struct group){0};
    size_t work = o->steps.len * sizeof *o->steps.at;
    o->reached.len = o->steps.len = 0;
    return cancel_step(work, st) && cancel_poll(o->cancel, id, st);
}

static bool has_distinct_paths(const struct forest_side *side) {
    return side->tree->order != TREE_LOOSE && !side->tree->has_inferred;
}

static bool have_same_paths(const struct forest_side *a, const struct forest_side *b) {
    return has_distinct_paths(a) && has_distinct_paths(b) && a->tree->parent == b->tree->parent;
}

/* The children of a sole member with distinct paths need no grouping. */
static bool expand_sole(struct outliner *o, uint32_t id, struct member member, struct status *st) {
    const struct forest_side *side = &o->forest->sides[member.side];
    uint32_t first_child = (uint32_t)o->out->len, depth = o->out->at[id].depth + 1, steps = 0;
    for (uint32_t i = member.node + 1, end = side->ends[member.node]; i < end;
         i = side->ends[i], steps++) {
        int64_t total = forest_total_to_cut(side, i);
        int64_t twin = o->twin ? forest_total_to_cut(o->twin, i) : 0;
        if (total < o->out->threshold && twin < o->out->threshold)
            continue;
        struct outline_node child = {
            forest_frame(side, i), .depth = depth,
            .total = {member.side ? 0 : total, member.side ? total : twin}};
        if (!note_weight(o, weight_of(child.total), st) ||
            !append(o, child, (struct stretch){o->members.len, 1}, st) ||
            !vec_push(&o->members, member_at(i, member.side), st))
            return false;
    }
    struct outline_node *node = &o->out->at[id];
    node->self[member.side] = side->self[member.node];
    if (o->twin)
        node->self[FOREST_BASELINE] = o->twin->self[member.node];
    node->first_child = first_child;
    node->child_count = (uint32_t)o->out->len - first_child;
    return cancel_step(steps, st) && cancel_poll(o->cancel, id, st);
}

static bool expand_root(struct outliner *o, struct status *st) {
    bool compares = o->forest->sides[FOREST_BASELINE].tree != NULL, ok = true;
    if (!vec_resize(o->out, 1, st) || !vec_resize(&o->stretches, 1, st))
        return false;
    for (unsigned s = 0; ok && s <= compares; s++) {
        o->out->at[0].total[s] = forest_total_to_cut(&o->forest->sides[s], 0);
        if (o->cut.from)
            ok = step_to_calls(o, s, st);
        else if (o->cut.inverted)
            ok = step_to_leaves(o, s, st);
        else if (!o->twin)
            ok = step_down(o, member_at(0, s), st);
    }
    return ok && (!compares || note_weight(o, weight_of(o->out->at[0].total), st)) &&
           (o->twin ? expand_sole(o, 0, member_at(0, FOREST_OWN), st) : add_children(o, 0, 0, st));
}

static bool expand(struct outliner *o, uint32_t id, struct status *st) {
    struct stretch stretch = o->stretches.at[id];
    if (o->cut.inverted) /* there are no more steps than members, so they take their places */
        return step_up(o, stretch, st) && add_children(o, id, stretch.first, st);
    struct member first = o->members.at[stretch.first];
    if (stretch.count == 1 && has_distinct_paths(&o->forest->sides[first.side]))
        return expand_sole(o, id, first, st);
    for (size_t i = 0; i < stretch.count; i++)
        if (!step_down(o, o->members.at[stretch.first + i], st))
            return false;
    return add_children(o, id, o->members.len, st);
}

static bool expand_all(struct outliner *o, struct status *st) {
    int64_t taken = o->forest->sides[FOREST_BASELINE].tree != NULL; /* the root then counts */
    for (uint32_t id; frontier_take(&o->waiting, o->is_final ? 0 : o->out->threshold, &id);) {
        if (!o->is_final && ++taken == o->cut.max_nodes)
            o->out->threshold = o->waiting.weight;
        if (!expand(o, id, st))
            return false;
    }
    return true;
}

/* Where the nodes are those of one small tree, a look at all of them is cheaper than the search. */
static bool foresee_threshold(struct outliner *o, struct status *st) {
    const struct forest_side *side = &o->forest->sides[FOREST_OWN];
    size_t first = !o->twin, count = side->tree->count - first; /* the root may count */
    o->is_final = o->cut.max_nodes < 1;
    if (o->is_final || o->cut.inverted || o->cut.from ||
        (o->forest->sides[FOREST_BASELINE].tree && !o->twin) || side->has_strides ||
        !has_distinct_paths(side))
        return true;
    o->is_final = true;
    if (count <= (size_t)o->cut.max_nodes)
        return true;
    int64_t *totals = mem_array_raw(count, sizeof *totals, st), nth = 0;
    for (uint32_t i = (uint32_t)first; totals && i < side->tree->count; i++)
        totals[i - first] =
            weight_of((int64_t[]){forest_total(side, i), o->twin ? forest_total(o->twin, i) : 0});
    bool ok = totals && select_nth_largest(totals, count, (size_t)o->cut.max_nodes, &nth, st);
    o->out->threshold = nth ? nth : 1;
    mem_free(totals);
    return ok;
}

bool outline_make(const struct forest *forest, struct cut cut, const struct cancel *cancel,
                  struct outline *out, struct status *st) {
    *out = (struct outline){.threshold = 1};
    struct outliner o = {forest, cut, cancel, .out = out};
    const struct forest_side *own = &forest->sides[FOREST_OWN], *baseline = own + FOREST_BASELINE;
    if (baseline->tree && !cut.inverted && !cut.from && have_same_paths(own, baseline))
        o.twin = baseline;
    size_t likely = size_min(own->tree->count, size_min((size_t)cut.max_nodes, 1 << 16) * 2);
    bool ok = vec_reserve(out, likely, st) && vec_reserve(&o.stretches, likely, st) &&
              (o.groups = mem_array(forest->frame_count, sizeof *o.groups, st)) &&
              vec_reserve(&o.reached, (size_t)forest->frame_count + 1, st) &&
              foresee_threshold(&o, st) && expand_root(&o, st) && expand_all(&o, st);
    vec_release(&o.stretches);
    vec_release(&o.members);
    vec_release(&o.steps);
    vec_release(&o.reached);
    vec_release(&o.weights);
    frontier_release(&o.waiting);
    mem_free(o.groups);
    return ok;
}
