#include "querier/analysis/gate/parts.h"

#include "querier/analysis/samples.h"

struct node {
    uint32_t function;
    uint32_t owner; /* the nearest function at or above it that both sides have */
    uint32_t depth;
    bool is_rewritten; /* it is in that part of its parent's owner, with all below it */
};

struct parts_run {
    const struct tree *tree;
    struct node *nodes;
    uint32_t *ends;
};

static bool name_frames(struct parts *parts, struct strtab *names, const struct tree *tree,
                        uint32_t *functions, struct status *st) {
    for (uint32_t i = 0; i < tree->frame_count; i++) {
        struct str name = tree->frames[i].name;
        if (!cancel_step(name.len, st) || !strtab_intern(names, name, &functions[i], st))
            return false;
        functions[i]++;
        if (functions[i] == parts->functions.len &&
            !vec_push(&parts->functions, ((struct parts_function){.name = name}), st))
            return false;
    }
    return true;
}

static bool name_nodes(struct parts *parts, struct strtab *names, enum gate_side side,
                       struct parts_run *run, struct status *st) {
    const struct tree *tree = run->tree;
    uint32_t *functions = mem_array(tree->frame_count, sizeof *functions, st);
    int64_t *totals = functions ? tree_totals(tree, tree->self, st) : NULL;
    bool ok = totals && name_frames(parts, names, tree, functions, st);
    for (uint32_t i = 1; ok && i < tree->count; i++) {
        bool is_callers = is_interruption(tree->frames[tree->frame[i]].name);
        run->nodes[i].function =
            is_callers ? run->nodes[tree->parent[i]].function : functions[tree->frame[i]];
        parts->functions.at[run->nodes[i].function].is_in[side] |= totals[i] > 0;
    }
    mem_free(totals);
    mem_free(functions);
    return ok;
}

static bool open_run(struct parts *parts, struct strtab *names, const struct gate_run *from,
                     struct parts_run *run, struct status *st) {
    run->tree = from->tree;
    run->nodes = mem_array(run->tree->count, sizeof *run->nodes, st);
    run->ends = run->nodes ? tree_ends(run->tree, st) : NULL;
    return run->ends && name_nodes(parts, names, from->side, run, st);
}

/* `detours` gets the calls between shared functions that pass through one-sided ones. */
static bool find_owners(const struct parts *parts, struct parts_run *run, struct numtab *detours,
                        struct status *st) {
    for (uint32_t i = 1; i < run->tree->count; i++) {
        struct node *node = &run->nodes[i];
        const struct node *parent = &run->nodes[run->tree->parent[i]];
        bool is_shared = parts_is_shared(parts, part_of(node->function, PART_TOTAL));
        node->owner = is_shared ? node->function : parent->owner;
        node->depth = parent->depth + 1;
        uint32_t id;
        if (is_shared && parent->owner != parent->function &&
            !numtab_intern(detours, numtab_pair(parent->owner, node->function), &id, st))
            return false;
    }
    return cancel_step(run->tree->count, st);
}

static void mark_rewritten(struct parts_run *run, const struct numtab *detours) {
    for (uint32_t i = 1; i < run->tree->count; i++) {
        struct node *node = &run->nodes[i];
        uint32_t caller = run->nodes[run->tree->parent[i]].owner, id;
        node->is_rewritten = numtab_find(detours, numtab_pair(caller, node->function), &id);
    }
}

static bool make_scratch(struct parts *parts, struct status *st) {
    if (parts->functions.len > UINT32_MAX / PART_KINDS)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "there are too many functions");
    parts->count = (uint32_t)parts->functions.len * PART_KINDS;
    uint32_t most = 0;
    for (size_t i = 0; i < parts->runs.len; i++)
        if (parts->runs.at[i].tree->count > most)
            most = parts->runs.at[i].tree->count;
    parts->below = mem_array_raw(most, sizeof *parts->below, st);
    parts->inside = parts->below ? mem_array_raw(most, sizeof *parts->inside, st) : NULL;
    parts->ends = parts->inside ? mem_array_raw(parts->count, sizeof *parts->ends, st) : NULL;
    return parts->ends != NULL;
}

bool parts_open(struct parts *parts, const struct gate_question *question, struct status *st) {
    struct strtab names = {0};
    struct numtab detours = {0};
    struct parts_function root = {.is_in = {true, true}};
    bool ok =
        vec_push(&parts->functions, root, st) && vec_resize(&parts->runs, question->run_count, st);
    for (size_t i = 0; ok && i < parts->runs.len; i++)
        ok = open_run(parts, &names, &question->runs[i], &parts->runs.at[i], st);
    ok = ok && make_scratch(parts, st);
    for (size_t i = 0; ok && i < parts->runs.len; i++)
        ok = find_owners(parts, &parts->runs.at[i], &detours, st);
    for (size_t i = 0; ok && i < parts->runs.len; i++)
        mark_rewritten(&parts->runs.at[i], &detours);
    numtab_release(&detours);
    strtab_release(&names);
    return ok;
}

void parts_release(struct parts *parts) {
    for (size_t i = 0; i < parts->runs.len; i++) {
        mem_free(parts->runs.at[i].nodes);
        mem_free(parts->runs.at[i].ends);
    }
    vec_release(&parts->runs);
    vec_release(&parts->functions);
    mem_free(parts->below);
    mem_free(parts->inside);
    mem_free(parts->ends);
    *parts = (struct parts){0};
}

/* Adds the node's subtree, unless the part has that already, through a recursion. */
static bool add_subtree(struct parts *parts, const struct parts_run *run, uint32_t node,
                        uint32_t part, int64_t *sums) {
    if (node < parts->ends[part])
        return false;
    parts->ends[part] = run->ends[node];
    sums[part] += parts->below[node];
    return true;
}

bool parts_sum(struct parts *parts, size_t run, const int64_t *self, int64_t *sums, double *depths,
               struct status *st) {
    const struct parts_run *r = &parts->runs.at[run];
    const struct tree *tree = r->tree;
    memcpy(parts->below, self, tree->count * sizeof *self);
    for (uint32_t i = tree->count; --i;)
        parts->below[tree->parent[i]] += parts->below[i];
    memset(sums, 0, parts->count * sizeof *sums);
    memset(parts->ends, 0, parts->count * sizeof *parts->ends);
    for (uint32_t i = 0; i < tree->count; i++) {
        const struct node *node = &r->nodes[i];
        uint32_t caller = r->nodes[tree->parent[i]].owner;
        if (add_subtree(parts, r, i, part_of(node->function, PART_TOTAL), sums) && depths)
            depths[node->function] += (double)parts->below[i] * node->depth;
        if (node->is_rewritten)
            (void)add_subtree(parts, r, i, part_of(caller, PART_REWRITTEN), sums);
        if (i >= parts->ends[part_of(node->owner, PART_REWRITTEN)])
            sums[part_of(node->owner, PART_REWRITTEN)] += self[i];
        sums[part_of(node->owner, PART_OWN)] += self[i];
    }
    return cancel_step(tree->count * sizeof *self, st);
}

void parts_clear(struct parts *parts, size_t run, uint32_t part, bool inside, int64_t *self) {
    const struct parts_run *r = &parts->runs.at[run];
    uint32_t function = part / PART_KINDS;
    enum part_kind kind = part_kind(part);
    for (uint32_t i = 0; i < r->tree->count; i++) {
        const struct node *node = &r->nodes[i];
        uint32_t parent = r->tree->parent[i];
        bool starts = kind == PART_TOTAL ? node->function == function
                                         : kind == PART_REWRITTEN && node->is_rewritten &&
                                               r->nodes[parent].owner == function;
        parts->inside[i] = starts || (i && parts->inside[parent]);
        if ((parts->inside[i] || node->owner == function) == inside)
            self[i] = 0;
    }
}
