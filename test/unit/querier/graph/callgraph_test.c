#include "querier/graph/callgraph.h"

#include "test/support/stack_model.h"
#include "test/support/testing.h"
#include "test/support/tree_text.h"

#define ABSENT UINT32_MAX

static struct model without_dropped(struct model model, const uint32_t *node_of) {
    for (struct model_stack *s = model.stacks; s < model.stacks + model.count; s++) {
        unsigned depth = 0;
        for (unsigned at = 0; at < s->depth; at++)
            if (node_of[s->names[at]] != ABSENT)
                s->names[depth++] = s->names[at];
        s->depth = depth;
    }
    return model;
}

static void check_nodes(const struct callgraph *graph, const struct model *model,
                        const struct model *trimmed) {
    for (const struct callgraph_node *n = graph->nodes.at; n < graph->nodes.at + graph->nodes.len;
         n++) {
        unsigned name = model_name_index(n->name);
        assert_int_equal(n->total, model_total(model, 0, name));
        assert_int_equal(n->self, model_self(model, 0, name));
        assert_int_equal(n->dropped_self, model_self(trimmed, 0, name) - n->self);
        assert_int_equal(n->baseline_total, model_total(model, 1, name));
        assert_int_equal(n->baseline_self, model_self(model, 1, name));
        assert_true(n == graph->nodes.at || n[-1].total > n->total ||
                    (n[-1].total == n->total && str_compare(n[-1].name, n->name) < 0));
    }
}

static void check_choice(const struct callgraph *graph, const struct model *model,
                         const uint32_t *node_of, int64_t max_nodes) {
    size_t functions = 0;
    for (unsigned name = 0; name < MODEL_NAMES; name++) {
        functions += model_total(model, 0, name) || model_total(model, 1, name);
        int64_t self = model_self(model, 0, name);
        size_t hotter = 0;
        for (unsigned rival = 0; rival < MODEL_NAMES; rival++)
            hotter += model_self(model, 0, rival) > self - (rival < name);
        if (self && hotter < (graph->nodes.len + 3) / 4)
            assert_int_not_equal(node_of[name], ABSENT);
    }
    assert_int_equal(graph->nodes_total, functions);
    assert_int_equal(graph->nodes.len, max_nodes < 0 || (size_t)max_nodes > functions
                                           ? functions
                                           : (size_t)max_nodes);
    assert_int_equal(graph->nodes_dropped, functions - graph->nodes.len);
}

static void check_edges(const struct callgraph *graph, const struct model *model,
                        const struct model *trimmed) {
    int64_t heaviest[MODEL_NAMES] = {0}, heaviest_shown[MODEL_NAMES] = {0};
    size_t next = 0, missing = 0;
    for (uint32_t caller = 0; caller < graph->nodes.len; caller++) {
        for (uint32_t callee = 0; callee < graph->nodes.len; callee++) {
            unsigned from = model_name_index(graph->nodes.at[caller].name);
            unsigned to = model_name_index(graph->nodes.at[callee].name);
            struct callgraph_edge edge = {caller,
                                          callee,
                                          model_call(trimmed, 0, from, to),
                                          model_call(model, 0, from, to),
                                          model_call(trimmed, 1, from, to),
                                          0,
                                          0};
            if (!edge.weight && !edge.baseline_weight)
                continue;
            if (edge.weight > heaviest[callee])
                heaviest[callee] = edge.weight;
            if (next == graph->edges.len ||
                memcmp(&graph->edges.at[next], &edge, sizeof edge) != 0) {
                assert_true(edge.direct <= graph->total / 1000 && graph->nodes_dropped);
                missing++;
                continue;
            }
            next++;
            if (edge.weight > heaviest_shown[callee])
                heaviest_shown[callee] = edge.weight;
        }
    }
    assert_int_equal(next, graph->edges.len);
    assert_int_equal(missing, graph->edges_dropped);
    assert_memory_equal(heaviest, heaviest_shown, sizeof heaviest);
}

TEST(agrees_with_the_model) {
    uint64_t edges_dropped = 0;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        struct model model = model_random(seed, seed % 2);
        int64_t max_nodes = seed % 11 ? (int64_t)(seed % 11) : -1;
        struct tree *tree = model_tree(&model, ST);
        struct callgraph graph;
        assert_ok(tree && callgraph_build(tree, max_nodes, NULL, NULL, &graph, ST));
        uint32_t node_of[MODEL_NAMES];
        memset(node_of, 0xff, sizeof node_of);
        for (uint32_t i = 0; i < graph.nodes.len; i++)
            node_of[model_name_index(graph.nodes.at[i].name)] = i;
        struct model trimmed = without_dropped(model, node_of);
        assert_int_equal(graph.total, model_path(&model, 0, &(struct model_stack){0}, false));
        check_nodes(&graph, &model, &trimmed);
        check_choice(&graph, &model, node_of, max_nodes);
        check_edges(&graph, &model, &trimmed);
        edges_dropped += graph.edges_dropped;
        callgraph_release(&graph);
        tree_free(tree);
    }
    assert_true(edges_dropped > 0);
}

static void assert_names(const struct tree *tree, int64_t max_nodes, const char *part) {
    struct callgraph graph;
    struct buf names = {0};
    assert_ok(tree && callgraph_build(tree, max_nodes, NULL, NULL, &graph, ST));
    for (size_t i = 0; i < graph.nodes.len; i++)
        buf_printf(&names, " %s", graph.nodes.at[i].name.ptr);
    buf_byte(&names, ' ');
    if (!str_contains(buf_view(&names), str_from(part)))
        fail_msg("\"%s\" lacks \"%s\"", buf_terminated(&names), part);
    buf_release(&names);
    callgraph_release(&graph);
}

/* After `first`, `count` lines that have a number between `before` and `after`. */
static struct tree *numbered(const char *first, const char *before, const char *after, int count) {
    struct buf text = {0};
    buf_text(&text, first);
    for (int i = 0; i < count; i++)
        buf_printf(&text, "%s%d%s\n", before, i, after);
    struct tree *tree = tree_from_text(buf_terminated(&text), ST);
    assert_ok(tree);
    buf_release(&text);
    return tree;
}

TEST(a_function_that_is_small_everywhere_is_large_overall) {
    struct tree *tree = numbered("main;big 5000\n", "main;h", ";malloc 1", 20000);
    assert_names(tree, 3, " main malloc big ");
    struct callgraph graph;
    assert_ok(callgraph_build(tree, 3, NULL, NULL, &graph, ST));
    const struct callgraph_edge edges[] = {{0, 1, .weight = 20000},
                                           {0, 2, .weight = 5000, .direct = 5000}};
    assert_int_equal(graph.edges.len, COUNT_OF(edges));
    assert_memory_equal(graph.edges.at, edges, sizeof edges);
    callgraph_release(&graph);
    tree_free(tree);
}

TEST(forks_and_entry_points_come_before_wrappers) {
    struct tree *tree =
        tree_from_text("main;a;b;fork;c;x 10\nmain;a;b;fork;d;y 9\nmain;a;b;fork;e;z 8\n", ST);
    assert_names(tree, 5, " fork main x y z ");
    tree_free(tree);
}

TEST(a_main_entry_point_is_kept_though_mostly_called) {
    struct tree *tree = numbered("entry;fork;leaf0 1000\n", "main;entry;fork;leaf", " 190", 100);
    assert_names(tree, 80, " entry ");
    tree_free(tree);
}

TEST(what_changed_is_kept_however_long_the_baseline) {
    struct tree *now = numbered("main;new 30\n", "main;f", " 1000", 50);
    struct tree *same_length = numbered("main;gone 30\n", "main;f", " 1000", 50);
    struct tree *longer = numbered("main;gone 300\n", "main;f", " 10000", 50);
    struct tree *baselines[] = {same_length, longer};
    for (size_t i = 0; i < COUNT_OF(baselines); i++) {
        struct tree *joined = tree_join(now, baselines[i], ST);
        assert_names(joined, 8, " new gone ");
        tree_free(joined);
        tree_free(baselines[i]);
    }
    tree_free(now);
}

TEST(a_very_deep_stack_counts_once) {
    struct buf text = {0};
    for (int i = 0; i < 100000; i++)
        buf_text(&text, "a;b;c;");
    buf_text(&text, "d 7\n");
    struct tree *tree = tree_from_text(buf_terminated(&text), ST);
    struct callgraph graph;
    assert_ok(tree && callgraph_build(tree, 3, NULL, NULL, &graph, ST));
    assert_int_equal(graph.edges.len, 3);
    for (size_t i = 0; i < 3; i++)
        assert_true(graph.nodes.at[i].total == 7 && graph.edges.at[i].weight == 7);
    callgraph_release(&graph);
    struct cancel cancel = {.raised = true};
    assert_fails(callgraph_build(tree, 3, NULL, &cancel, &graph, ST), STATUS_CANCELLED,
                 "cancelled");
    tree_free(tree);
    buf_release(&text);
}

static bool build(void *tree, struct status *st) {
    struct callgraph graph;
    bool ok = callgraph_build(tree, 20, NULL, NULL, &graph, st);
    callgraph_release(&graph);
    return ok;
}

TEST(survives_failed_allocations) {
    struct tree *side = numbered("main;big 50\n", "main;h", ";malloc 1", 40);
    struct tree *joined = tree_join(side, side, ST);
    assert_ok(joined);
    testing_fail_each_allocation(build, joined);
    tree_free(joined);
    tree_free(side);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_model),
        cmocka_unit_test(a_function_that_is_small_everywhere_is_large_overall),
        cmocka_unit_test(forks_and_entry_points_come_before_wrappers),
        cmocka_unit_test(a_main_entry_point_is_kept_though_mostly_called),
        cmocka_unit_test(what_changed_is_kept_however_long_the_baseline),
        cmocka_unit_test(a_very_deep_stack_counts_once),
        cmocka_unit_test(survives_failed_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
