#include "querier/engine/output.h"

#include "querier/graph/reshape.h"
#include "test/support/testing.h"
#include "test/support/tree_text.h"

struct attempt {
    const struct output *output;
    const struct view *view;
    bool compares;
};

static struct tree *current(void *arg, struct status *st) {
    (void)arg;
    return tree_from_text("main;log 1\nmain;read 3\nmain;work 2\nmain;work;hash 4\n", st);
}

static struct tree *tree(void *arg, struct status *st) {
    struct tree *after = current(arg, st);
    if (!after || !((struct attempt *)arg)->compares)
        return after;
    struct tree *before = tree_from_text("main;read 5\nmain;gone 1\n", st);
    struct tree *joined = before ? tree_join(after, before, st) : NULL;
    tree_free(before);
    tree_free(after);
    return joined;
}

static struct profile *profile(void *arg, int64_t max_nodes, struct status *st) {
    (void)max_nodes;
    struct tree *whole = current(arg, st);
    struct profile *made = whole ? reshape_to_profile(whole, NULL, st) : NULL;
    tree_free(whole);
    return made;
}

static bool divisors(void *arg, const struct tree *joined, struct divisors *out,
                     struct status *st) {
    (void)arg, (void)st;
    *out = (struct divisors){(double)joined->total, (double)joined->baseline_total};
    return true;
}

static bool write_once(void *arg, struct status *st) {
    const struct attempt *attempt = arg;
    struct output_source source = {
        .tree = tree, .lines = current, .profile = profile, .divisors = divisors};
    struct output_request request = {
        .source = &source, .arg = arg, .view = attempt->view, .max_nodes = 3};
    struct buf out = {0};
    bool ok = output_write(attempt->output, &request, &out, st);
    assert_true(!ok || (out.len && !out.failed));
    buf_release(&out);
    return ok;
}

TEST(every_format_survives_a_lack_of_memory) {
    struct view *view = view_new(&(struct view_options){0}, ST);
    assert_ok(view);
    for (size_t i = 0; output_names[i]; i++) {
        if (strcmp(output_names[i], "callgraph-svg") == 0) /* each attempt would run Graphviz */
            continue;
        testing_fail_each_allocation(write_once, &(struct attempt){&outputs[i], view, false});
        if (outputs[i].features & OUTPUT_COMPARES)
            testing_fail_each_allocation(write_once, &(struct attempt){&outputs[i], view, true});
    }
    view_free(view);
}

TEST(the_longest_ending_chooses_the_format) {
    assert_string_equal(output_names[output_for_file(STR("a.json")) - outputs], "flamebearer");
    assert_string_equal(output_names[output_for_file(STR("a.d3.json")) - outputs], "d3");
    assert_null(output_for_file(STR("a.json.bak")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_survives_a_lack_of_memory),
        cmocka_unit_test(the_longest_ending_chooses_the_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
