/* Random stacks, some of whose outer frames are inferred, under random views. */
#include "querier/graph/inference.h"

#include "querier/graph/callgraph.h"
#include "querier/graph/cut_tree.h"
#include "querier/graph/flamegraph.h"
#include "querier/graph/functions.h"
#include "test/support/testing.h"
#include "test/support/view_model.h"

enum { SEEDS = 1000 };

struct example {
    struct model stacks;
    struct str site[2];
    struct view_options options;
    struct model measured, repaired; /* what is counted, stack for stack */
};

static struct model_stack as_recorded(struct model_stack s) {
    s.depth -= s.inferred;
    memmove(s.names, s.names + s.inferred, s.depth * sizeof *s.names);
    s.inferred = 0;
    return s;
}

/* Upright, though an inverted call site still chooses. A dropped stack has no value. */
static bool count_stack(struct view_options o, struct model_stack *s) {
    struct model_stack drawn = *s;
    bool kept = true;
    if (o.invert) {
        struct view_options site = o;
        site.function = STR("");
        kept = model_view(&site, &drawn);
        o.invert = false;
        o.call_site_len = 0;
    }
    s->inferred = 0;
    if (kept && model_view(&o, s))
        return true;
    *s = (struct model_stack){0};
    return false;
}

static void make_example(struct example *e, uint64_t seed) {
    *e = (struct example){.stacks = model_random(seed, seed % 2)};
    if (seed % 3)
        e->options = model_random_view(~seed, &e->stacks, e->site);
    e->options.as_recorded = seed % 7 == 0;
    e->measured = e->repaired = e->stacks;
    for (unsigned i = 0; i < e->stacks.count; i++) {
        struct model_stack *s = &e->stacks.stacks[i];
        if (s->depth && random_below(&seed, 2))
            s->inferred = random_below(&seed, s->depth);
        e->measured.stacks[i] = as_recorded(*s);
        count_stack(e->options, &e->measured.stacks[i]);
        if (e->options.as_recorded || !count_stack(e->options, &e->repaired.stacks[i]))
            e->repaired.stacks[i] = e->measured.stacks[i];
    }
}

static struct tree *counted_side(const struct example *e, size_t side, struct status *st) {
    struct model one = e->stacks;
    one.joined = false;
    for (unsigned i = 0; i < one.count; i++)
        one.stacks[i].value[0] = one.stacks[i].value[side];
    struct view *view = view_new(&e->options, st);
    struct tree *tree = view ? model_tree(&one, st) : NULL;
    if (tree) {
        struct view upright = view_upright(view);
        if (!inference_apply_view(&upright, &tree, TREE_BY_NAME, NULL, st)) {
            tree_free(tree);
            tree = NULL;
        }
    }
    view_free(view);
    return tree;
}

static struct tree *counted_tree(const struct example *e, struct status *st) {
    struct tree *own = counted_side(e, 0, st);
    if (!own || !e->stacks.joined)
        return own;
    struct tree *baseline = counted_side(e, 1, st);
    if (!baseline) {
        tree_free(own);
        return NULL;
    }
    tree_pair(own, baseline);
    return own;
}

static struct cost naive_cost(const struct example *e, unsigned name) {
    int64_t total = model_total(&e->measured, 0, name), before = model_total(&e->measured, 1, name);
    return (struct cost){
        model_self(&e->measured, 0, name),          total,
        model_self(&e->measured, 1, name),          before,
        model_total(&e->repaired, 0, name) - total, model_total(&e->repaired, 1, name) - before};
}

static void assert_cost(const struct example *e, struct str name, struct cost cost) {
    struct cost expected = naive_cost(e, model_name_index(name));
    assert_memory_equal(&cost, &expected, sizeof cost);
}

/* Returns whether there is such a call. */
static bool check_call(const struct example *e, unsigned caller, unsigned callee,
                       struct function_call call) {
    int64_t weight = model_call(&e->measured, 0, caller, callee);
    int64_t before = model_call(&e->measured, 1, caller, callee);
    assert_int_equal(call.weight, weight);
    assert_int_equal(call.baseline_weight, before);
    assert_int_equal(call.inferred, model_call(&e->repaired, 0, caller, callee) - weight);
    assert_int_equal(call.baseline_inferred, model_call(&e->repaired, 1, caller, callee) - before);
    return weight || before || call.inferred || call.baseline_inferred;
}

static void check_table(const struct example *e, const struct tree *tree) {
    struct function_table table;
    assert_ok(functions_top(tree, &(struct functions_query){.order = FUNCTIONS_BY_TOTAL}, NULL,
                            &table, ST));
    size_t functions = 0;
    for (unsigned name = 0; name < MODEL_NAMES; name++)
        functions += model_total(&e->repaired, 0, name) || model_total(&e->repaired, 1, name);
    assert_int_equal(table.rows.len, functions);
    assert_int_equal(table.total, model_path(&e->repaired, 0, &(struct model_stack){0}, false));
    for (size_t i = 0; i < table.rows.len; i++) {
        assert_cost(e, table.rows.at[i].name, table.rows.at[i].cost);
        if (i && !table.has_baseline)
            assert_true(table.rows.at[i - 1].cost.total >= table.rows.at[i].cost.total);
    }
    function_table_release(&table);
}

static struct function_call call_with(const struct function_calls *calls, unsigned name) {
    for (size_t i = 0; i < calls->len; i++)
        if (str_is(calls->at[i].name, model_names[name]))
            return calls->at[i];
    return (struct function_call){0};
}

static void check_details(const struct example *e, const struct tree *tree, unsigned name) {
    struct function_details details;
    struct str text = str_from(model_names[name]);
    assert_ok(functions_details(tree, text, NULL, &details, ST));
    assert_cost(e, text, details.cost);
    if (details.lines.len)
        assert_cost(e, text, details.lines.at[0].cost);
    size_t calls = 0;
    for (unsigned other = 0; other < MODEL_NAMES; other++) {
        calls += check_call(e, other, name, call_with(&details.callers, other));
        calls += check_call(e, name, other, call_with(&details.callees, other));
    }
    assert_int_equal(details.callers.len + details.callees.len, calls);
    function_details_release(&details);
}

static void keep_only(struct model *model, const bool *kept) {
    for (struct model_stack *s = model->stacks; s < model->stacks + model->count; s++) {
        unsigned depth = 0;
        for (unsigned at = 0; at < s->depth; at++)
            if (kept[s->names[at]])
                s->names[depth++] = s->names[at];
        s->depth = depth;
    }
}

static void check_callgraph(struct example e, const struct tree *tree, int64_t max_nodes) {
    struct callgraph graph;
    bool kept[MODEL_NAMES] = {0};
    assert_ok(callgraph_build(tree, max_nodes, NULL, NULL, &graph, ST));
    const struct callgraph_node *nodes = graph.nodes.at;
    for (size_t i = 0; i < graph.nodes.len; i++) {
        struct callgraph_node n = nodes[i];
        assert_cost(&e, n.name,
                    (struct cost){n.self, n.total, n.baseline_self, n.baseline_total, n.inferred,
                                  n.baseline_inferred});
        kept[model_name_index(n.name)] = true;
    }
    keep_only(&e.measured, kept);
    keep_only(&e.repaired, kept);
    for (size_t i = 0; i < graph.edges.len; i++) {
        struct callgraph_edge edge = graph.edges.at[i];
        struct function_call call = {STR(""), edge.weight, edge.baseline_weight, edge.inferred,
                                     edge.baseline_inferred};
        assert_true(check_call(&e, model_name_index(nodes[edge.caller].name),
                               model_name_index(nodes[edge.callee].name), call));
    }
    size_t calls = 0;
    for (unsigned i = 0; i < MODEL_NAMES * MODEL_NAMES; i++)
        calls += model_call(&e.repaired, 0, i / MODEL_NAMES, i % MODEL_NAMES) ||
                 model_call(&e.repaired, 1, i / MODEL_NAMES, i % MODEL_NAMES);
    assert_int_equal(graph.edges.len + graph.edges_dropped, calls);
    callgraph_release(&graph);
}

TEST(counts_agree_with_the_model) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct example e;
        make_example(&e, seed);
        struct tree *tree = counted_tree(&e, ST);
        assert_ok(tree);
        check_table(&e, tree);
        check_details(&e, tree, e.stacks.stacks[0].names[0]);
        check_callgraph(e, tree, seed % 5 < 2 ? -1 : (int64_t)(seed % 5));
        tree_free(tree);
    }
}

static int64_t kept_value(const struct view *view, const struct tree *tree) {
    struct tree *kept = view_stacks(view, tree, true, NULL, ST);
    assert_ok(kept);
    int64_t total = kept->total;
    tree_free(kept);
    return total;
}

TEST(a_functions_series_agrees_with_its_row) {
    for (uint64_t seed = 0; seed < SEEDS; seed += 2) {
        struct example e;
        make_example(&e, seed);
        if (e.options.as_recorded)
            continue;
        if (!e.options.function.len)
            e.options.function = str_from(model_names[e.stacks.stacks[0].names[0]]);
        struct cost cost = naive_cost(&e, model_name_index(e.options.function));
        struct view *view = view_new(&e.options, ST);
        struct tree *tree = model_tree(&e.stacks, ST);
        assert_ok(view && tree);
        struct view upright = view_upright(view), recorded = view_as_recorded(&upright);
        upright.only_by_repair = true;
        assert_int_equal(kept_value(&recorded, tree), cost.total);
        assert_int_equal(kept_value(&upright, tree), cost.inferred);
        tree_free(tree);
        view_free(view);
    }
}

/* Of the stacks whose frame at that depth is inferred. */
static int64_t naive_inferred(const struct model *model, size_t side, size_t depth) {
    int64_t sum = 0;
    for (const struct model_stack *s = model->stacks; s < model->stacks + model->count; s++)
        sum += depth && depth <= s->inferred ? s->value[side] : 0;
    return sum;
}

/* Below a cut, frames are gone. On the first level `other` still stands for them all. */
static void check_level(const struct flamegraph *graph, const struct model *model, size_t depth,
                        bool is_cut) {
    struct flamegraph_level level = graph->levels.at[depth];
    size_t sides = 1U + model->joined;
    int64_t sums[2] = {0};
    for (size_t i = 0; level.inferred && i < flamegraph_inferred_len(graph, level.len); i++) {
        assert_true(level.inferred[i] <=
                    level.values[i / sides * graph->stride + i % sides * 3 + 1]);
        sums[sides - 1 - i % sides] += level.inferred[i];
    }
    assert_int_equal(level.inferred != NULL, sums[0] || sums[1]);
    for (size_t side = 0; side < sides && (!is_cut || depth <= 1); side++)
        assert_int_equal(sums[side], naive_inferred(model, side, depth));
}

TEST(flame_graphs_are_repaired_and_tell_what_is_inferred) {
    for (uint64_t seed = 0; seed < SEEDS; seed += 3) { /* these have no view */
        struct example e;
        make_example(&e, seed);
        struct model unmarked = e.stacks;
        for (unsigned i = 0; i < unmarked.count; i++)
            unmarked.stacks[i].inferred = 0;
        struct tree *tree = model_tree(&e.stacks, ST), *plain = model_tree(&unmarked, ST);
        struct tree *merged = tree ? cut_tree(tree, (struct cut){0}, NULL, ST) : NULL;
        assert_ok(merged && plain);
        assert_model(merged, &unmarked);
        int64_t max_nodes = seed % 4 < 2 ? -1 : 4;
        struct flamegraph graph, expected;
        assert_ok(flamegraph_build(tree, (struct cut){.max_nodes = max_nodes}, NULL, &graph, ST));
        assert_ok(
            flamegraph_build(plain, (struct cut){.max_nodes = max_nodes}, NULL, &expected, ST));
        assert_int_equal(graph.levels.len, expected.levels.len);
        for (size_t depth = 0; depth < graph.levels.len; depth++) {
            struct flamegraph_level level = expected.levels.at[depth];
            assert_null(level.inferred);
            assert_int_equal(graph.levels.at[depth].len, level.len);
            assert_memory_equal(graph.levels.at[depth].values, level.values,
                                level.len * sizeof *level.values);
            check_level(&graph, &e.stacks, depth, max_nodes > 0);
        }
        flamegraph_release(&graph);
        flamegraph_release(&expected);
        tree_free(tree);
        tree_free(plain);
        tree_free(merged);
    }
}

static bool count_and_draw(void *arg, struct status *st) {
    const struct example *e = arg;
    struct callgraph calls = {0};
    struct flamegraph flames = {0};
    struct tree *counted = counted_tree(e, st);
    struct tree *marked = counted ? model_tree(&e->stacks, st) : NULL;
    bool ok = marked && callgraph_build(counted, 2, NULL, NULL, &calls, st) &&
              flamegraph_build(marked, (struct cut){.max_nodes = 3}, NULL, &flames, st);
    callgraph_release(&calls);
    flamegraph_release(&flames);
    tree_free(counted);
    tree_free(marked);
    return ok;
}

TEST(survives_failed_allocations) {
    struct example e = {.stacks = {.count = 3, .joined = true}};
    e.stacks.stacks[0] = (struct model_stack){3, {9, 1, 8}, 0, {1, 2}};
    e.stacks.stacks[1] = (struct model_stack){3, {9, 1, 8}, 2, {4, 8}};
    e.stacks.stacks[2] = (struct model_stack){3, {10, 8, 1}, 1, {16, 0}};
    e.options = (struct view_options){
        .frame_filter = &(struct frame_filter_entry){STR("other"), .excludes = true},
        .frame_filter_len = 1};
    testing_fail_each_allocation(count_and_draw, &e);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_agree_with_the_model),
        cmocka_unit_test(a_functions_series_agrees_with_its_row),
        cmocka_unit_test(flame_graphs_are_repaired_and_tell_what_is_inferred),
        cmocka_unit_test(survives_failed_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
