/* Every kind of answer knows what its view took away. */
#include "querier/engine/answer.h"
#include "querier/engine/ranking.h"
#include "test/support/testing.h"
#include "test/support/toy_source.h"

enum { WORK = 70, IDLE = 7 };

struct attempt {
    struct query query;
    int64_t removed;
};

static bool check_answers(void *arg, const struct reader *reader, struct status *st) {
    struct attempt *attempt = arg;
    struct query *query = &attempt->query;
    for (enum answer_kind kind = ANSWER_TREE; kind <= ANSWER_PPROF; kind++) {
        struct answer answer = {0};
        query->has_baseline = kind < ANSWER_ANNOTATED_TREE;
        assert_ok(answer_make(reader, query, kind, &answer, st));
        /* Call trees grow from the call site, and it is no filter to them. */
        bool is_rooted = kind == ANSWER_CALL_TREES && query->current.view->options.call_site_len;
        int64_t removed = is_rooted ? 0 : attempt->removed;
        assert_int_equal(answer.coverage.removed, removed);
        assert_int_equal(answer.total, WORK + IDLE - removed);
        assert_int_equal(answer.baseline_coverage.removed, query->has_baseline ? WORK : 0);
        answer_release(&answer);
    }
    struct arena arena = {0};
    struct ranking ranking;
    query->has_baseline = true;
    query->group_by = (struct label_names){(struct str[]){STR("pod")}, 1};
    assert_ok(ranking_make(reader, query, &arena, &ranking, st));
    assert_int_equal(ranking.coverage.removed, attempt->removed);
    assert_int_equal(ranking.baseline_coverage.removed, WORK);
    arena_release(&arena);
    return true;
}

TEST(filters_remove_and_rewriting_does_not) {
    const struct {
        struct view_options options;
        int64_t removed;
    } cases[] = {
        {{.focus = STR("work")}, IDLE},
        {{.ignore = STR("main")}, WORK + IDLE},
        {{.call_site = (struct str[]){STR("main"), STR("idle")}, .call_site_len = 2}, WORK},
        {{.call_site = (struct str[]){STR("work")}, .call_site_len = 1, .invert = true}, IDLE},
        {{.frame_filter = &(struct frame_filter_entry){STR("idle"), .excludes = true},
          .frame_filter_len = 1},
         IDLE},
        {{.hide = STR("."), .middle_out = STR("nothing")}, 0},
    };
    struct toy_source toy;
    toy_source_init(
        &toy, (struct toy_profile[]){{0, "a", NULL, 1, 50, 3}, {1, "b", NULL, 2, 20, 4}, {0}}, "");
    struct view *idle = view_new(&(struct view_options){.ignore = STR("work")}, ST);
    struct selection all = {.selector = &(struct selector){0}, .end = INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct view *view = view_new(&cases[i].options, ST);
        assert_ok(view && idle);
        struct attempt attempt = {{.current = {.selection = all, .view = view},
                                   .baseline = {.selection = all, .view = idle},
                                   .max_nodes = 1},
                                  cases[i].removed};
        assert_ok(
            read_run(&(struct querier){.source = &toy.source}, NULL, check_answers, &attempt, ST));
        view_free(view);
    }
    view_free(idle);
    symdb_free(toy.db);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(filters_remove_and_rewriting_does_not)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
