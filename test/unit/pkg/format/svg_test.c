#include "pkg/format/svg/svg.h"
#include "querier/graph/flamegraph.h"
#include "test/support/testing.h"
#include "test/support/tree_text.h"

static bool draw(const char *stacks, int width, struct buf *out, struct status *st) {
    struct svg_options options = {
        STR("a & b"), width, {STR("cpu"), STR("milliseconds")}, .divisors = {0, 0}};
    struct flamegraph graph = {0};
    struct tree *tree = tree_from_text(stacks, st);
    bool ok = tree && flamegraph_build(tree, (struct cut){.max_nodes = -1}, NULL, &graph, st) &&
              svg_write_flamegraph(&graph, &options, NULL, out, st);
    flamegraph_release(&graph);
    tree_free(tree);
    return ok;
}

static void assert_has(struct buf *out, const char *part) {
    if (!strstr(buf_terminated(out), part))
        fail_msg("no %s in %s", part, buf_terminated(out));
}

TEST(bars_have_their_place_and_values) {
    struct buf out = {0};
    assert_ok(draw("main;a 1000\nmain;b 3000\n", 420, &out, ST));
    assert_has(&out, "<title>a &#38; b</title>");
    assert_has(&out, "<title>b\ntotal 3.00 s (75.0%)\nself 3.00 s (75.0%)</title>"
                     "<rect x=\"110.00\" y=\"110\" width=\"299.50\"");
    buf_release(&out);
}

TEST(names_stay_text_and_are_cut_between_characters) {
    struct buf out = {0};
    assert_ok(draw("]]></script>\x01 1\nééééééééééééééééééé 1\n", 200, &out, ST));
    assert_has(&out, "<title>]]&#62;&#60;/script&#62;\xef\xbf\xbd\n");
    assert_has(&out, ">ééééééééééé…</text>");
    assert_fails(draw("main 1\n", 5, &out, ST), STATUS_INVALID_ARGUMENT, "the width is 5");
    buf_release(&out);
}

TEST(a_long_name_loses_its_package_first) {
    struct buf out = {0};
    assert_ok(draw("net/http.(*conn).serve;std::sort<std::string> 1\nb 1\n", 240, &out, ST));
    assert_has(&out, ">(*conn).serve</text>");
    assert_has(&out, ">sort&#60;std::stri…</text>");
    buf_release(&out);
}

static bool draw_once(void *arg, struct status *st) {
    struct buf out = {0};
    bool ok = draw(arg, 0, &out, st);
    buf_release(&out);
    return ok;
}

TEST(drawing_survives_each_allocation_failing) {
    testing_fail_each_allocation(draw_once, "main;a 1\nmain;b 2\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bars_have_their_place_and_values),
        cmocka_unit_test(names_stay_text_and_are_cut_between_characters),
        cmocka_unit_test(a_long_name_loses_its_package_first),
        cmocka_unit_test(drawing_survives_each_allocation_failing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
