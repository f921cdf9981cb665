/* Every graph is the same from an untidy tree as from the canonical one, and on any threads. */
#include "querier/graph/forest.h"

#include <semaphore.h>

#include "pkg/format/callgraph_write.h"
#include "pkg/format/flamebearer_write.h"
#include "pkg/format/folded_write.h"
#include "querier/graph/callgraph.h"
#include "querier/graph/cut_tree.h"
#include "querier/graph/flamegraph.h"
#include "querier/graph/functions.h"
#include "querier/graph/outline.h"
#include "test/support/stack_model.h"
#include "test/support/testing.h"

/* With every name, used or not. A stack shares a random part of its path with the one before. */
static struct tree *loose_side(const struct model *model, size_t side, uint64_t seed) {
    struct tree *tree = tree_new(MODEL_STACKS * MODEL_DEPTH + 1, MODEL_NAMES, ST);
    assert_ok(tree);
    tree->order = TREE_LOOSE;
    for (unsigned i = 0; i < MODEL_NAMES; i++)
        assert_ok(tree_append_frame(tree, &(struct frame){.name = str_from(model_names[i])}, ST));
    uint32_t path[MODEL_DEPTH + 1] = {0};
    for (const struct model_stack *s = model->stacks; s < model->stacks + model->count; s++) {
        unsigned at = 0;
        while (s > model->stacks && at < s->depth && at < s[-1].depth &&
               s->names[at] == s[-1].names[at] && random_below(&seed, 4))
            at++;
        for (; at < s->depth; at++) {
            uint32_t node = path[at + 1] = tree->count++;
            tree->parent[node] = path[at];
            tree->frame[node] = s->names[at];
            tree->self[node] = 0;
        }
        tree->self[path[s->depth]] += s->value[side];
        tree->total += s->value[side];
    }
    return tree;
}

static struct tree *untidy_tree(const struct model *model, uint64_t seed) {
    struct tree *tree = loose_side(model, 0, seed);
    if (model->joined) {
        struct tree *baseline = loose_side(model, 1, ~seed);
        assert_ok(seed % 4 == 1 || tree_tidy(&baseline, ST)); /* it then has other frames */
        tree_pair(tree, baseline);
    }
    return tree;
}

static bool write_cut(const struct tree *tree, struct cut cut, struct buf *out, struct status *st) {
    struct flamegraph graph;
    struct tree *part = NULL;
    bool ok = flamegraph_build(tree, cut, NULL, &graph, st) &&
              flamebearer_write(&graph, &(struct flamebearer_options){0}, out, st) &&
              (part = cut_tree(tree, cut, NULL, st)) && folded_write(part, NULL, out, st);
    flamegraph_release(&graph);
    tree_free(part);
    return ok;
}

static void write_cost(struct str name, struct cost cost, struct buf *out) {
    buf_sized(out, name);
    buf_add(out, &cost, sizeof cost);
}

static void write_calls(struct function_calls calls, struct buf *out) {
    for (size_t i = 0; i < calls.len; i++)
        write_cost(calls.at[i].name,
                   (struct cost){calls.at[i].weight, .total = calls.at[i].baseline_weight}, out);
}

static bool write_answers(const struct tree *tree, struct str name, int64_t limit, struct buf *out,
                          struct status *st) {
    struct callgraph graph = {0};
    struct function_table table = {0};
    struct function_details details = {0};
    bool ok = callgraph_build(tree, limit, NULL, NULL, &graph, st) &&
              callgraph_write(&graph, out, st) &&
              functions_top(tree, &(struct functions_query){.limit = limit}, NULL, &table, st) &&
              functions_details(tree, name, NULL, &details, st);
    for (unsigned way = 0; ok && way < 4; way++)
        ok = write_cut(tree, (struct cut){limit, way % 2, way / 2 ? &name : NULL}, out, st);
    buf_varints(out, table.matched, details.files.len, details.lines.len);
    for (size_t i = 0; i < table.rows.len; i++)
        write_cost(table.rows.at[i].name, table.rows.at[i].cost, out);
    write_cost(name, details.cost, out);
    write_calls(details.callers, out);
    write_calls(details.callees, out);
    callgraph_release(&graph);
    function_table_release(&table);
    function_details_release(&details);
    return ok && buf_ok(out, st);
}

static void assert_same(struct buf *a, struct buf *b) {
    assert_int_equal(a->len, b->len);
    assert_memory_equal(a->ptr, b->ptr, a->len);
    buf_release(a);
    buf_release(b);
}

TEST(untidy_trees_give_the_same_answers) {
    skip_if_looking_for_races();
    for (uint64_t seed = 0; seed < 800; seed++) {
        struct model model = model_random(seed, seed % 2);
        struct tree *tidy = model_tree(&model, ST), *untidy = untidy_tree(&model, seed);
        struct str name = str_from(model_names[model.stacks[0].names[0]]);
        int64_t limit = seed % 11 ? (int64_t)(seed % 11) : -1;
        struct buf expected = {0}, found = {0};
        assert_ok(tidy && write_answers(tidy, name, limit, &expected, ST) &&
                  write_answers(untidy, name, limit, &found, ST));
        assert_same(&expected, &found);
        tree_free(tidy);
        tree_free(untidy);
    }
}

TEST(an_inverted_cut_is_the_cut_of_the_inverted_stacks) {
    skip_if_looking_for_races();
    for (uint64_t seed = 0; seed < 800; seed++) {
        struct model model = model_random(seed, seed % 2), turned = model;
        for (unsigned i = 0; i < model.count; i++)
            for (unsigned at = 0, depth = model.stacks[i].depth; at < depth; at++)
                turned.stacks[i].names[at] = model.stacks[i].names[depth - 1 - at];
        struct tree *upright = untidy_tree(&model, seed), *inverted = model_tree(&turned, ST);
        int64_t limit = seed % 23 ? (int64_t)(seed % 23) : -1;
        struct buf expected = {0}, found = {0};
        assert_ok(inverted &&
                  write_cut(inverted, (struct cut){.max_nodes = limit}, &expected, ST) &&
                  write_cut(upright, (struct cut){limit, .inverted = true}, &found, ST));
        assert_same(&expected, &found);
        tree_free(upright);
        tree_free(inverted);
    }
}

static struct tree *large_tree(uint64_t seed) {
    enum { NODES = 140000, NAMES = 200 };
    struct tree *tree = tree_new(NODES, NAMES, ST);
    assert_ok(tree);
    tree->order = TREE_LOOSE;
    for (unsigned i = 0; i < NAMES; i++)
        assert_ok(
            tree_append_frame(tree, &(struct frame){.name = {&(char){(char)(i + 33)}, 1}}, ST));
    for (uint32_t i = 1; i < NODES; tree->count = ++i) {
        uint32_t parent = i - 1;
        while (parent && random_below(&seed, 100) < 51)
            parent = tree->parent[parent];
        tree->parent[i] = parent;
        tree->frame[i] = random_below(&seed, 1 + random_below(&seed, NAMES));
        tree->total += tree->self[i] = random_below(&seed, 1000);
    }
    return tree;
}

/* Chains of nearly equal weights, each lighter than the one before it. */
TEST(a_cut_expands_only_what_survives) {
    skip_if_looking_for_races();
    enum { CHAINS = 100, DEPTH = 150 };
    struct tree *tree = tree_new(CHAINS * DEPTH + 1, CHAINS, ST);
    assert_ok(tree);
    tree->order = TREE_LOOSE;
    for (uint32_t chain = 0; chain < CHAINS; chain++) {
        assert_ok(
            tree_append_frame(tree, &(struct frame){.name = {&(char){(char)(chain + 1)}, 1}}, ST));
        for (uint32_t depth = 0; depth < DEPTH; depth++, tree->count++) {
            tree->parent[tree->count] = depth ? tree->count - 1 : 0;
            tree->frame[tree->count] = chain;
            tree->total += tree->self[tree->count] = depth + 1 == DEPTH ? 12000 - chain : 0;
        }
    }
    struct forest forest;
    assert_ok(forest_open(&forest, tree, FOREST_TO_CUT, NULL, ST));
    for (int inverted = 0; inverted < 2; inverted++) {
        struct outline outline;
        assert_ok(
            outline_make(&forest, (struct cut){CHAINS, .inverted = inverted}, NULL, &outline, ST));
        assert_int_equal(outline.threshold, 12000);
        assert_int_equal(outline.len, CHAINS + DEPTH);
        vec_release(&outline);
    }
    forest_release(&forest);
    tree_free(tree);
}

struct query_task {
    struct pool_task task;
    const struct tree *tree;
    struct buf answers;
    struct status status;
    bool ok;
    sem_t done;
};

static void ask(struct pool_task *task) {
    struct query_task *a = (struct query_task *)task;
    a->ok = write_answers(a->tree, STR("#"), 90, &a->answers, &a->status);
    sem_post(&a->done);
}

TEST(a_large_tree_gives_the_same_answers_on_many_threads) {
    struct pool *pool = pool_new(4, ST);
    struct tree *tree = large_tree(1);
    tree_pair(tree, large_tree(2));
    struct query_task query_task = {.task.run = ask, .tree = tree};
    struct buf expected = {0};
    assert_ok(pool && write_answers(tree, STR("#"), 90, &expected, ST));
    sem_init(&query_task.done, 0, 0);
    pool_submit(pool, &query_task.task);
    sem_wait(&query_task.done);
    pool_free(pool);
    sem_destroy(&query_task.done);
    assert_true(query_task.ok);
    assert_same(&expected, &query_task.answers);
    tree_free(tree);
}

static bool answer_and_tidy(void *model, struct status *st) {
    struct buf answers = {0};
    struct tree *folded = NULL;
    bool ok = write_answers(model, STR("a"), 3, &answers, st) && (folded = tree_fold(model, 0, st));
    buf_release(&answers);
    tree_free(folded);
    return ok;
}

TEST(survives_failed_allocations) {
    skip_if_looking_for_races();
    struct model model = {3,
                          {{3, {1, 2, 3}, .value = {1, 2}},
                           {2, {4, 1}, .value = {3, 0}},
                           {3, {1, 5, 1}, .value = {2, 2}}},
                          true};
    struct tree *tree = untidy_tree(&model, 3);
    testing_fail_each_allocation(answer_and_tidy, tree);
    tree_free(tree);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(untidy_trees_give_the_same_answers),
        cmocka_unit_test(an_inverted_cut_is_the_cut_of_the_inverted_stacks),
        cmocka_unit_test(a_cut_expands_only_what_survives),
        cmocka_unit_test(a_large_tree_gives_the_same_answers_on_many_threads),
        cmocka_unit_test(survives_failed_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
