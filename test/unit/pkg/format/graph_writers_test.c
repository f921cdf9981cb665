#include "pkg/format/callgraph_write.h"
#include "pkg/format/d3.h"
#include "pkg/format/dot.h"
#include "pkg/format/flamebearer_write.h"
#include "pkg/format/folded_write.h"
#include "pkg/format/top.h"
#include "pkg/format/tree_write.h"
#include "querier/graph/callgraph.h"
#include "querier/graph/flamegraph.h"
#include "querier/graph/functions.h"
#include "test/support/stack_model.h"
#include "test/support/testing.h"
#include "test/support/tree_text.h"

#define CPU ((struct measure){STR("cpu"), STR("nanoseconds")})

static bool write_top(const struct tree *tree, struct buf *out, struct status *st) {
    struct function_table table;
    struct functions_query query = {.limit = 3, .divisors = {2, 1}};
    bool ok = functions_top(tree, &query, NULL, &table, st) && top_write(&table, CPU, out, st);
    function_table_release(&table);
    return ok;
}

static bool write_flamebearer(const struct tree *tree, struct buf *out, struct status *st) {
    struct flamebearer_group group = {STR("*"), {60, 15, (int64_t[]){0, 3}, 2}};
    struct flamebearer_options options = {.measure = CPU};
    if (!tree->baseline)
        options = (struct flamebearer_options){CPU, &group.timeline, &group, 1};
    struct flamegraph graph;
    bool ok = flamegraph_build(tree, (struct cut){.max_nodes = 0}, NULL, &graph, st) &&
              flamebearer_write(&graph, &options, out, st);
    flamegraph_release(&graph);
    return ok;
}

static bool write_callgraph(const struct tree *tree, struct buf *out, struct status *st) {
    struct callgraph graph;
    bool ok = callgraph_build(tree, 2, NULL, NULL, &graph, st) && callgraph_write(&graph, out, st);
    callgraph_release(&graph);
    return ok;
}

static bool write_dot(const struct tree *tree, struct buf *out, struct status *st) {
    struct callgraph graph;
    bool ok = callgraph_build(tree, 2, NULL, NULL, &graph, st) &&
              dot_write(&graph, &(struct dot_options){.measure = CPU}, out, st);
    callgraph_release(&graph);
    return ok;
}

static bool write_folded(const struct tree *tree, struct buf *out, struct status *st) {
    return folded_write(tree, NULL, out, st);
}

static bool write_tree(const struct tree *tree, struct buf *out, struct status *st) {
    return tree_write(tree, NULL, out, st);
}

static bool write_d3(const struct tree *tree, struct buf *out, struct status *st) {
    return d3_write(&(struct annotated_tree){.tree = (struct tree *)tree}, NULL, out, st);
}

typedef bool writer(const struct tree *tree, struct buf *out, struct status *st);

/* `baseline` may be NULL. */
static struct buf written(writer *write, const char *text, const char *baseline) {
    struct buf out = {0};
    struct tree *tree = tree_from_text(text, ST);
    struct tree *before = tree_from_text(baseline, ST);
    assert_ok(tree && before);
    struct tree *joined = tree_join(tree, before, ST);
    assert_ok(joined && write(baseline ? joined : tree, &out, ST));
    tree_free(tree);
    tree_free(before);
    tree_free(joined);
    return out;
}

static void assert_written(writer *write, const char *text, const char *baseline,
                           const char *expected) {
    struct buf out = written(write, text, baseline);
    assert_str(buf_view(&out), expected);
    buf_release(&out);
}

TEST(values_are_in_real_units) {
    assert_string_equal(units_format(STR("nanoseconds"), 0).text, "0");
    assert_string_equal(units_format(STR("nanoseconds"), 999).text, "999 ns");
    assert_string_equal(units_format(STR("nanoseconds"), 999999999).text, "1.00 s");
    assert_string_equal(units_format(STR("microseconds"), 90500000).text, "90.5 s");
    assert_string_equal(units_format(STR("seconds"), 360000).text, "100 h");
    assert_string_equal(units_format(STR("bytes"), 1536).text, "1.50 KiB");
    assert_string_equal(units_format(STR("bytes"), INT64_MAX).text, "8.00 EiB");
    assert_string_equal(units_format(STR("count"), INT64_MIN).text, "-9,223,372,036,854,775,808");
    assert_string_equal(units_format_change(STR("count"), -0.25).text, "-0.25");
    assert_string_equal(units_format_change(STR("count"), 1234.6).text, "+1,235");
    assert_string_equal(units_format_change(STR("bytes"), 1e300).text, "+1e+300");
    assert_string_equal(units_format(units_brief(STR("count"), 20000000), 1250000).text, "1.25 M");
    assert_string_equal(units_format(units_brief(STR("count"), 20000000), 12).text, "12");
    assert_string_equal(units_percent(1, 8).text, "12.5%");
    assert_string_equal(units_percent(1, INT64_MAX).text, "<0.1%");
    assert_string_equal(units_percent(INT64_MAX - 1, INT64_MAX).text, ">99.9%");
}

TEST(top_is_aligned_and_cannot_steer_a_terminal) {
    assert_written(write_top, "main;\x1b[2Jx 1500000000\nmain;y 500000000\nmain;z 1\n", NULL,
                   "cpu: 2.00 s; the top 3 of 4 functions\n"
                   "  SELF  SELF%   TOTAL  TOTAL%  FUNCTION\n"
                   "1.50 s  75.0%  1.50 s   75.0%  \\x1b[2Jx\n"
                   "500 ms  25.0%  500 ms   25.0%  y\n"
                   "  1 ns  <0.1%    1 ns   <0.1%  z\n");
    assert_written(
        write_top, "a 300\nb 8\n", "a 100\nc 2\n",
        "cpu: 102 ns before, 308 ns after; 3 functions; a change is after - 2 * before\n"
        "SELF BEFORE   AFTER   CHANGE       %  TOTAL BEFORE   AFTER   CHANGE       %  "
        "FUNCTION\n"
        "     100 ns  300 ns  +100 ns  +50.0%        100 ns  300 ns  +100 ns  +50.0%  a\n"
        "          0    8 ns    +8 ns     new             0    8 ns    +8 ns     new  b\n"
        "       2 ns       0    -4 ns    gone          2 ns       0    -4 ns    gone  "
        "c\n");
}

TEST(flamebearer_has_what_render_promises) {
    assert_written(write_flamebearer, "< 3\n", NULL,
                   "{\"version\":1,\"flamebearer\":{\"names\":[\"total\",\"\\u003c\"],\"levels\":"
                   "[[0,3,0,0],[0,3,3,1]],\"numTicks\":3,\"maxSelf\":3},\"metadata\":{\"format\":"
                   "\"single\",\"spyName\":\"\",\"sampleRate\":1000000000,\"units\":\"samples\","
                   "\"name\":\"cpu\"},\"timeline\":{\"startTime\":60,\"samples\":[0,3],"
                   "\"durationDelta\":15,\"watermarks\":null},\"groups\":{\"*\":{\"startTime\":60,"
                   "\"samples\":[0,3],\"durationDelta\":15,\"watermarks\":null}},"
                   "\"heatmap\":null}\n");
    assert_written(write_flamebearer, "", "a 2\n",
                   "{\"version\":1,\"flamebearer\":{\"names\":[\"total\",\"a\"],\"levels\":"
                   "[[0,2,0,0,0,0,0],[0,2,2,0,0,0,1]],\"numTicks\":2,\"maxSelf\":2},\"metadata\":"
                   "{\"format\":\"double\",\"spyName\":\"\",\"sampleRate\":1000000000,\"units\":"
                   "\"samples\",\"name\":\"cpu\"},\"timeline\":null,\"groups\":null,"
                   "\"heatmap\":null,\"leftTicks\":2}\n");
}

TEST(callgraph_is_proto3_json) {
    assert_written(write_callgraph, "", NULL, "{\"callGraph\":{}}\n");
    assert_written(
        write_callgraph, "m;a 9\nm;w;a 1\nm;w 1\n", "m;a 4\nm;w 1\n",
        "{\"callGraph\":{\"nodes\":[{\"total\":\"11\",\"name\":\"m\",\"droppedSelf\":"
        "\"1\",\"baselineTotal\":\"5\"},{\"total\":\"10\",\"self\":\"10\",\"name\":\"a\","
        "\"baselineTotal\":\"4\",\"baselineSelf\":\"4\"}],\"edges\":[{\"callee\":1,"
        "\"weight\":\"10\",\"direct\":\"9\",\"baselineWeight\":\"4\"}],\"total\":\"11\","
        "\"nodesTotal\":\"3\",\"nodesDropped\":\"1\",\"baselineTotal\":\"5\"}}\n");
}

TEST(dot_dashes_indirect_edges_and_colours_changes) {
    static const struct {
        const char *stacks, *baseline, *part;
    } cases[] = {
        {"m;w;a 9\n", NULL, "color=\"#b9370a\" style=dashed]"},
        {"m;a 9\n", NULL, "color=\"#b9370a\"]"},
        {"m;a 9\n", "m;a 1\n", "color=\"#c8141e\"]"},
        {"m;a 1\n", "m;a 9\n", "color=\"#1455be\"]"},
        {"example.com/a/b/server/v2.(*Handler).ServeHTTP 1\n", NULL,
         "id=\"node-0\" label=\"server/v2.\\n(*Handler).ServeHTTP\\nself 1 ns (100%)\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf out = written(write_dot, cases[i].stacks, cases[i].baseline);
        if (!str_contains(buf_view(&out), str_from(cases[i].part)))
            fail_msg("%s lacks %s", buf_terminated(&out), cases[i].part);
        buf_release(&out);
    }
}

TEST(tree_bytes_have_children_in_descending_order) {
    static const uint8_t expected[] = {0, 0, 1, 1, 'a', 0, 2, 1, 'c', 0xac, 2, 0, 1, 'b', 1, 0};
    struct buf out = written(write_tree, "a;b 1\na;c 300\n", NULL);
    assert_true(str_equal(buf_view(&out), str_bytes(expected, sizeof expected)));
    buf_release(&out);
    assert_written(write_tree, "", NULL, "");
}

TEST(d3_nests_children) {
    assert_written(write_d3, " 1\na;b 2\nc 3\n", NULL,
                   "{\"name\":\"root\",\"libtype\":\"\",\"value\":1,\"children\":["
                   "{\"name\":\"a\",\"libtype\":\"\",\"value\":0,\"children\":["
                   "{\"name\":\"b\",\"libtype\":\"\",\"value\":2,\"children\":[]}]},"
                   "{\"name\":\"c\",\"libtype\":\"\",\"value\":3,\"children\":[]}]}\n");
}

static int compare_lines(const void *a, const void *b) {
    return str_compare(buf_view(a), buf_view(b));
}

static void naive_folded(struct model model, struct buf *out) {
    struct buf lines[MODEL_STACKS] = {{0}};
    for (struct model_stack *s = model.stacks; s < model.stacks + model.count; s++)
        for (unsigned at = 0; at < s->depth; at++)
            if (s->names[at] == model_name_index(STR("a;b")))
                s->names[at] = model_name_index(STR("a:b"));
    for (unsigned i = 0; i < model.count; i++) {
        const struct model_stack *s = &model.stacks[i];
        if (!s->value[0] && !s->value[1])
            continue;
        for (unsigned at = 0; at < s->depth; at++)
            buf_printf(&lines[i], "%s%s", at ? ";" : "", model_names[s->names[at]]);
        for (size_t side = 1U + model.joined; side--;)
            buf_printf(&lines[i], " %lld", (long long)model_path(&model, side, s, true));
    }
    vec_sort(lines, MODEL_STACKS, sizeof *lines, compare_lines);
    for (size_t i = 0; i < MODEL_STACKS; i++)
        if (lines[i].len && (!i || compare_lines(&lines[i - 1], &lines[i]) != 0))
            buf_printf(out, "%s\n", buf_terminated(&lines[i]));
    for (size_t i = 0; i < MODEL_STACKS; i++)
        buf_release(&lines[i]);
}

TEST(folded_lines_are_sorted_whole) {
    for (uint64_t seed = 0; seed < 1500; seed++) {
        struct model model = model_random(seed, seed % 2);
        struct tree *tree = model_tree(&model, ST);
        struct buf out = {0}, expected = {0};
        assert_ok(tree && folded_write(tree, NULL, &out, ST));
        naive_folded(model, &expected);
        assert_str(buf_view(&out), buf_terminated(&expected));
        buf_release(&out);
        buf_release(&expected);
        tree_free(tree);
    }
}

static bool write_all(void *tree, struct status *st) {
    writer *const writers[] = {write_top,    write_flamebearer, write_callgraph, write_dot,
                               write_folded, write_tree,        write_d3};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(writers); i++) {
        struct buf out = {0};
        ok = writers[i](tree, &out, st);
        buf_release(&out);
    }
    return ok;
}

TEST(survive_failed_allocations) {
    struct tree *tree = tree_from_text("main;a\rb 1\nmain;a b;c 2\n", ST);
    assert_ok(tree);
    testing_fail_each_allocation(write_all, tree);
    tree_free(tree);
}

TEST(take_a_tree_of_any_depth) {
    struct buf text = {0};
    for (int i = 0; i < 300000; i++)
        buf_text(&text, "a;");
    buf_text(&text, "b 1\n");
    struct tree *tree = tree_from_text(buf_terminated(&text), ST);
    assert_ok(tree && write_all(tree, ST));
    assert_written(write_folded, buf_terminated(&text), NULL, buf_terminated(&text));
    tree_free(tree);
    buf_release(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_in_real_units),
        cmocka_unit_test(top_is_aligned_and_cannot_steer_a_terminal),
        cmocka_unit_test(flamebearer_has_what_render_promises),
        cmocka_unit_test(callgraph_is_proto3_json),
        cmocka_unit_test(dot_dashes_indirect_edges_and_colours_changes),
        cmocka_unit_test(tree_bytes_have_children_in_descending_order),
        cmocka_unit_test(d3_nests_children),
        cmocka_unit_test(folded_lines_are_sorted_whole),
        cmocka_unit_test(survive_failed_allocations),
        cmocka_unit_test(take_a_tree_of_any_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
