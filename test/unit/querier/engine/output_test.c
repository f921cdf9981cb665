#include "querier/engine/output.h"

#include "test/support/testing.h"
#include "test/support/toy_source.h"

struct attempt {
    const struct output *output;
    struct querier querier;
    struct query query;
};

static bool answer_and_write(void *arg, const struct reader *reader, struct status *st) {
    const struct attempt *attempt = arg;
    struct answer answer = {0};
    struct buf out = {0};
    bool ok = answer_make(reader, &attempt->query, attempt->output->kind, &answer, st) &&
              attempt->output->write(&answer, &(struct output_options){0}, &out, st);
    assert_true(!ok || (out.len && !out.failed));
    buf_release(&out);
    answer_release(&answer);
    return ok;
}

static bool write_once(void *attempt, struct status *st) {
    return read_run(&((struct attempt *)attempt)->querier, NULL, answer_and_write, attempt, st);
}

TEST(every_format_survives_a_lack_of_memory) {
    struct toy_source toy;
    toy_source_init(
        &toy, (struct toy_profile[]){{0, "a", NULL, 1, 5, 1}, {1, "a", "v", 2, 3, 0}, {0}}, "");
    struct view *view = view_new(&(struct view_options){0}, ST);
    assert_ok(view);
    struct query_side side = {.selection = {.selector = &(struct selector){0}, .end = INT64_MAX},
                              .view = view};
    for (size_t i = 0; output_names[i]; i++) {
        if (strcmp(output_names[i], "callgraph-svg") == 0) /* each attempt would run Graphviz */
            continue;
        if (outputs[i].features & OUTPUT_FOR_PGO) /* it refuses these profiles */
            continue;
        struct attempt attempt = {&outputs[i],
                                  {.source = &toy.source},
                                  {side, side, .divisor = DIVISOR_SHARE, .max_nodes = 2}};
        attempt.query.baseline.selection.end = CLOCK_SECOND;
        output_adjust(&outputs[i], &attempt.query);
        testing_fail_each_allocation(write_once, &attempt);
        attempt.query.has_baseline = true;
        if (outputs[i].features & OUTPUT_COMPARES)
            testing_fail_each_allocation(write_once, &attempt);
    }
    view_free(view);
    symdb_free(toy.db);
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
