#include "querier/graph/view.h"

#include "pkg/model/symbols.h"
#include "querier/graph/runtime.h"
#include "test/support/stack_model.h"
#include "test/support/testing.h"
#include "test/support/tree_text.h"
#include "test/support/view_model.h"

static void check_filter(const struct view *view, const struct view_options *options,
                         const struct tree *tree) {
    bool counted[MODEL_STACKS * MODEL_DEPTH + 1];
    struct model_stack paths[COUNT_OF(counted)] = {{0}};
    assert_ok(view_filter(view, tree, NULL, counted, ST));
    for (uint32_t i = 0; i < tree->count; i++) {
        if (i) {
            paths[i] = paths[tree->parent[i]];
            paths[i].names[paths[i].depth++] = model_name_index(tree->frames[tree->frame[i]].name);
        }
        struct model_stack stack = paths[i];
        if (!options->package_name || !i || stack.names[stack.depth - 1])
            assert_int_equal(counted[i], model_view(options, &stack));
    }
}

TEST(agrees_with_the_model) {
    for (uint64_t seed = 0; seed < 4000; seed++) {
        struct model model = model_random(seed, false), expected = {0};
        struct str site[2];
        struct view_options options = model_random_view(~seed, &model, site);
        for (unsigned i = 0; i < model.count; i++) {
            expected.stacks[expected.count] = model.stacks[i];
            expected.count += model_view(&options, &expected.stacks[expected.count]);
        }
        struct view *view = view_new(&options, ST);
        struct tree *tree = model_tree(&model, ST);
        assert_ok(view && tree);
        check_filter(view, &options, tree);
        assert_ok(view_apply(view, &tree, TREE_BY_NAME, NULL, ST) && tree_tidy(&tree, ST));
        assert_model(tree, &expected);
        tree_free(tree);
        view_free(view);
    }
}

TEST(runtimes_rewrite_names) {
    static const struct {
        enum view_runtime runtime;
        unsigned traits;
        const char *name, *kind, *new_name, *file;
    } cases[] = {
        {VIEW_RUNTIME_JAVA, 0, "Lcom/acme/Svc$$Lambda$12/18;::run", "jit", "com.acme.Svc::run", ""},
        {VIEW_RUNTIME_JAVA, 0, "Lcom/acme/Svc;", "user", "Lcom.acme.Svc", ""},
        {VIEW_RUNTIME_JAVA, 0, "v8::internal::Heap", "", "v8::internal", ""},
        {VIEW_RUNTIME_JAVA, RUNTIME_NOISE, "Interpreter", "", "Interpreter", ""},
        {VIEW_RUNTIME_NODEJS, RUNTIME_JAVASCRIPT | RUNTIME_OPTIMIZED,
         "LazyCompile:*get email /srv/my app/u.js:2", "", "get email", "/srv/my app/u.js:2"},
        {VIEW_RUNTIME_NODEJS, RUNTIME_JAVASCRIPT, "InterpretedFunction: [eval]:1", "",
         "(anonymous) [eval]:1", "[eval]:1"},
        {VIEW_RUNTIME_NODEJS, RUNTIME_JAVASCRIPT, "JS:^f /a.js:1:2", "", "f", "/a.js:1:2"},
        {VIEW_RUNTIME_NODEJS, RUNTIME_JAVASCRIPT | RUNTIME_OPTIMIZED, "JS:*a/b", "", "a/b", ""},
        {VIEW_RUNTIME_NODEJS, 0, "operator new /x", "", "operator new /x", ""},
        {VIEW_RUNTIME_NODEJS_PACKAGE, 0, "JS:~f /node_modules/a/node_modules/@b/c/i.js:1:2", "",
         "@b/c", ""},
        {VIEW_RUNTIME_NODEJS_PACKAGE, 0, "LazyCompile:*f /node_modules/a/i.js:1", "", "a", ""},
        {VIEW_RUNTIME_NODEJS_PACKAGE, 0, "LazyCompile:*f /node_modules:1", "", "(app code)", ""},
        {VIEW_RUNTIME_NODEJS_PACKAGE, 0, "LazyCompile:*f fs.js:1", "", "(node api)", ""},
        {VIEW_RUNTIME_NODEJS_PACKAGE, 0, "sys_write", "kernel", "(kernel)", ""},
        {VIEW_RUNTIME_NODEJS_PACKAGE, RUNTIME_NOISE, "Builtins_LoadIC", "", "(native)", ""},
    };
    struct buf scratch = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct frame frame = {.name = str_from(cases[i].name), .kind = str_from(cases[i].kind)};
        assert_int_equal(runtime_rewrite(cases[i].runtime, &frame, &scratch), cases[i].traits);
        assert_str(frame.name, cases[i].new_name);
        assert_str(frame.file, cases[i].file);
    }
    buf_release(&scratch);
}

static void assert_view(struct view_options options, const char *text, const char *expected) {
    struct view *view = view_new(&options, ST);
    struct tree *tree = tree_from_text(text, ST);
    assert_ok(view && tree && view_apply(view, &tree, TREE_BY_NAME, NULL, ST) &&
              tree_tidy(&tree, ST));
    assert_tree(tree, expected);
    tree_free(tree);
    view_free(view);
}

TEST(the_cost_of_gos_runtime_goes_to_its_callers) {
    assert_view((struct view_options){.runtime = VIEW_RUNTIME_GO},
                "runtime.main;main.f;runtime.mapaccess1;internal/runtime/maps.get;aeshashbody 1\n"
                "runtime.gcBgMarkWorker;runtime.gcDrain 2\n"
                "runtime.main;main.f;runtime/pprof.Do;myruntime.g 4\n",
                "main.f 1\nmain.f;runtime/pprof.Do;myruntime.g 4\nruntime.gcBgMarkWorker 2\n");
    assert_view((struct view_options){.runtime = VIEW_RUNTIME_GO, .package_name = true},
                "runtime.main;main.f;k8s/runtime.Decode;runtime.mallocgc 1\n"
                "runtime.gcBgMarkWorker;runtime.gcDrain 2\n",
                "k8s;runtime.Decode 1\nruntime.gcBgMarkWorker 2\n");
}

TEST(later_steps_see_what_the_runtime_left) {
    struct view_options java = {.runtime = VIEW_RUNTIME_JAVA, .ignore = STR("Interp|a\\.b")};
    assert_view(java, "Interpreter 1\nm;Interpreter;x/y 2\nm;a/b 4\n", " 1\nm;x.y 2\n");
    java = (struct view_options){.runtime = VIEW_RUNTIME_JAVA, .middle_out = STR("x/y")};
    assert_view(java, "m;Interpreter;x/y 2\nm;n;x/y;z 4\nx/y 8\n", " 2\nn;x.y;z 4\nx.y 8\n");
    assert_view((struct view_options){.runtime = VIEW_RUNTIME_NODEJS_PACKAGE},
                "node;JS:*f /a.js:1;Builtins_LoadIC;JS:*g /b.js:1;write 1\nJS:*f /a.js:1 2\n",
                "(native);(app code) 2\n(native);(app code);(native) 1\n");
}

#define NODEJS_STACKS \
    "InterpretedFunction:f a.js:1 1\nLazyCompile:*f a.js:1;tiny 2\n" \
    "ArgumentsAdaptorTrampoline;InterpretedFunction:f a.js:1 4\nz;ArgumentsAdaptorTrampoline 1\n"

TEST(nodejs_notes_follow_the_nodes_through_a_cut) {
    struct view *view = view_new(&(struct view_options){.runtime = VIEW_RUNTIME_NODEJS}, ST);
    struct tree *tree = tree_from_text(NODEJS_STACKS, ST);
    for (int64_t max_nodes = 0; max_nodes < 2; max_nodes++) {
        struct annotated_tree out;
        assert_ok(view && tree && view_annotate(view, tree, max_nodes, NULL, &out, ST));
        assert_tree(out.tree, max_nodes ? "f 5\nf;other 2\nother 1\n" : "f 5\nf;tiny 2\nz 1\n");
        assert_str(out.notes[1].real_name, "LazyCompile:*f a.js:1");
        assert_true(out.notes[1].is_javascript && !out.notes[2].is_javascript);
        assert_true(out.notes[1].optimized == 2 && out.notes[1].argument_adaptor == 4);
        assert_str(out.notes[3].real_name, max_nodes ? "" : "z");
        assert_int_equal(out.notes[3].argument_adaptor, 0);
        annotated_tree_release(&out);
    }
    tree_free(tree);
    view_free(view);
}

static struct tree *process_tree(void) {
    const struct frame frames[] = {{STR("web"), STR("user"), STR(""), 0, FUNCTION_IS_PROCESS},
                                   {STR("a/b"), STR("jit"), STR("b.java"), 3, 0},
                                   {STR("a/b"), STR("inlined"), STR("b.java"), 3, 0}};
    struct tree_builder builder = {0};
    uint32_t process = 0, node = 0, id = 0;
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        assert_ok(tree_builder_frame(&builder, &frames[i], &id, ST) &&
                  tree_builder_child(&builder, process, id, &node, ST) &&
                  tree_builder_add(&builder, node, (int64_t)i, ST));
        process = i ? process : node;
    }
    struct tree *tree = tree_builder_finish(&builder, NULL, ST);
    tree_builder_release(&builder);
    return tree;
}

TEST(kinds_keep_frames_apart_only_by_line) {
    static const struct {
        struct view_options options;
        enum tree_detail detail;
        const char *stacks, *first_kind;
    } cases[] = {
        {{0}, TREE_BY_LINE, "web;a/b 2\nweb;a/b 1\n", "inlined"},
        {{0}, TREE_BY_NAME, "web;a/b 3\n", ""},
        {{.ignore_kind = true}, TREE_BY_LINE, "web;a/b 3\n", ""},
        {{.package_name = true}, TREE_BY_LINE, "a;b 3\n", "user"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct view *view = view_new(&cases[i].options, ST);
        struct tree *tree = process_tree();
        assert_ok(view && tree && view_apply(view, &tree, cases[i].detail, NULL, ST) &&
                  tree_tidy(&tree, ST));
        assert_tree(tree, cases[i].stacks);
        assert_str(tree->frames[0].kind, cases[i].first_kind);
        tree_free(tree);
        view_free(view);
    }
}

TEST(bad_options_are_named) {
    assert_fails(view_new(&(struct view_options){.focus = STR("a"), .hide = STR("(")}, ST),
                 STATUS_INVALID_ARGUMENT, "hide: ");
    assert_fails(view_new(&(struct view_options){.runtime = 9}, ST), STATUS_INVALID_ARGUMENT,
                 "runtime");
}

static bool apply_and_annotate(void *options, struct status *st) {
    struct view *view = view_new(options, st);
    struct tree *tree = view ? tree_from_text(NODEJS_STACKS, st) : NULL;
    struct annotated_tree annotated = {0};
    bool ok = tree && view_annotate(view, tree, 2, NULL, &annotated, st) &&
              view_apply(view, &tree, TREE_BY_NAME, NULL, st) && tree_tidy(&tree, st);
    annotated_tree_release(&annotated);
    tree_free(tree);
    view_free(view);
    return ok;
}

TEST(survives_failed_allocations) {
    struct view_options options[] = {{.focus = STR("f")},
                                     {.runtime = VIEW_RUNTIME_NODEJS, .invert = true},
                                     {.runtime = VIEW_RUNTIME_JAVA, .package_name = true}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        testing_fail_each_allocation(apply_and_annotate, &options[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_model),
        cmocka_unit_test(runtimes_rewrite_names),
        cmocka_unit_test(the_cost_of_gos_runtime_goes_to_its_callers),
        cmocka_unit_test(later_steps_see_what_the_runtime_left),
        cmocka_unit_test(nodejs_notes_follow_the_nodes_through_a_cut),
        cmocka_unit_test(kinds_keep_frames_apart_only_by_line),
        cmocka_unit_test(bad_options_are_named),
        cmocka_unit_test(survives_failed_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
