#include "querier/graph/trim.h"

#include "querier/graph/reshape.h"
#include "test/support/sample_stack.h"
#include "test/support/stack_model.h"
#include "test/support/testing.h"
#include "test/support/tree_text.h"

static struct model model_at(const struct model *model, const struct model_stack *site) {
    struct model out = {0};
    for (unsigned i = 0; i < model->count; i++)
        if (model_begins_with(&model->stacks[i], site))
            out.stacks[out.count++] = model->stacks[i];
    return out;
}

static struct model model_trimmed(const struct model *model, int64_t max_nodes) {
    struct model out = *model;
    int64_t threshold = model_threshold(model, max_nodes);
    for (struct model_stack *s = out.stacks; s < out.stacks + out.count; s++) {
        struct model_stack path = *s;
        for (path.depth = 1; path.depth <= s->depth; path.depth++)
            if (model_path(model, 0, &path, false) < threshold)
                break;
        unsigned kept = path.depth == 1 ? 0 : path.depth;
        if (kept < s->depth) {
            s->names[kept] = model_name_index(STR("other"));
            s->depth = kept + 1;
        }
    }
    return out;
}

TEST(agrees_with_the_model) {
    for (uint64_t seed = 0; seed < 1500; seed++) {
        struct model model = model_random(seed, false);
        struct model_stack site = model.stacks[0];
        struct str names[2];
        site.depth = site.depth < seed % 3 ? site.depth : (unsigned)(seed % 3);
        for (unsigned at = 0; at < site.depth; at++)
            names[at] = str_from(model_names[site.names[at]]);
        struct trim_options options = {
            .call_site = names, .call_site_len = site.depth, .max_nodes = (int64_t)(seed % 17)};
        struct tree *tree = model_tree(&model, ST);
        struct profile *profile = tree ? reshape_to_profile(tree, NULL, ST) : NULL;
        assert_ok(profile && trim_profile(&profile, &options, NULL, ST));
        tree_free(tree);
        tree = reshape_to_tree(profile, TREE_BY_NAME, NULL, ST);
        struct model chosen = model_at(&model, &site);
        struct model expected = model_trimmed(&chosen, options.max_nodes);
        assert_model(tree, &expected);

        size_t stacks = 0;
        for (uint32_t i = 0; i < tree->count; i++)
            stacks += tree->self[i] != 0;
        assert_int_equal(profile->samples.len, stacks);
        assert_int_equal(profile->locations.len, tree->frame_count);
        assert_int_equal(profile->functions.len, tree->frame_count);
        tree_free(tree);
        profile_free(profile);
    }
}

/* `serve:5` is inlined into `main:1`, and one location has only an address. */
static struct profile *example(void) {
    enum { MAIN, WORK_10, WORK_11, HASH, ADDRESS, INLINED };
    const struct profile_frame frames[] = {{.name = STR("main"), .line = 1},
                                           {.name = STR("work"), .line = 10},
                                           {.name = STR("work"), .line = 11},
                                           {.name = STR("hash"), .line = 20}};
    struct profile *p = profile_new(ST);
    struct function serve = {0};
    struct mapping libc = {0};
    uint32_t index = 0;
    assert_ok(p && profile_add_type(p, STR("cpu"), STR("nanoseconds"), ST));
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        assert_ok(profile_add_frame(p, &frames[i], &index, ST));
    struct location address = {.address = 0xab, .mapping = 1};
    struct location inlined = {.first_line = (uint32_t)p->lines.len, .line_count = 2};
    assert_ok(profile_add_string(p, STR("/lib/libc.so"), &libc.file, ST) &&
              vec_push(&p->mappings, libc, ST) && vec_push(&p->locations, address, ST) &&
              profile_add_string(p, STR("serve"), &serve.name, ST) &&
              profile_add_function(p, &serve, &index, ST) &&
              vec_push(&p->lines, ((struct line){5, index}), ST) &&
              vec_push(&p->lines, ((struct line){1, 0}), ST) &&
              vec_push(&p->locations, inlined, ST));
    add_sample(p, (uint32_t[]){MAIN, WORK_10}, 2, 16);
    add_sample(p, (uint32_t[]){MAIN, WORK_11}, 2, 8);
    add_sample(p, (uint32_t[]){INLINED, WORK_10, HASH}, 3, 4);
    add_sample(p, (uint32_t[]){ADDRESS, HASH}, 2, 2);
    return p;
}

static void assert_trimmed(struct trim_options options, const char *expected) {
    struct profile *p = example();
    struct buf text = {0};
    assert_ok(trim_profile(&p, &options, NULL, ST));
    assert_str(profile_str(p, p->types.at[0].unit), "nanoseconds");
    for (size_t i = 0; i < p->samples.len; i++) {
        for (uint32_t at = p->samples.at[i].depth; at--;) {
            struct location l = p->locations.at[p->frames.at[p->samples.at[i].first_frame + at]];
            if (!l.line_count)
                buf_str(&text, profile_str(p, p->mappings.at[l.mapping].file));
            while (l.line_count--) {
                struct line line = p->lines.at[l.first_line + l.line_count];
                buf_str(&text, profile_str(p, p->functions.at[line.function].name));
                buf_printf(&text, ":%d%s", (int)line.number, l.line_count ? "+" : "");
            }
            buf_byte(&text, ' ');
        }
        buf_printf(&text, "%d\n", (int)p->values.at[i]);
    }
    assert_str(buf_view(&text), expected);
    buf_release(&text);
    profile_free(p);
}

TEST(inlined_calls_and_addresses_are_frames) {
    assert_trimmed((struct trim_options){.call_site = (struct str[]){STR("main"), STR("serve")},
                                         .call_site_len = 2},
                   "main:1+serve:5 work:10 hash:20 4\n");
    assert_trimmed((struct trim_options){.call_site = &STR("libc.so!0xab"), .call_site_len = 1},
                   "/lib/libc.so hash:20 2\n");
    assert_trimmed((struct trim_options){.max_nodes = 2},
                   "main:1 work:10 16\nmain:1 work:11 8\nmain:1+serve:5 other:0 4\nother:0 2\n");
}

TEST(go_pgo_overrides_the_rest_and_spares_the_lines_of_callers) {
    struct trim_options options = {.call_site = &STR("none"), .call_site_len = 1, .max_nodes = 1};
    options.go_pgo = true;
    options.keep_locations = 1;
    assert_trimmed(options, "work:10 16\nwork:11 8\nhash:20 6\n");
    options.keep_locations = 2;
    options.aggregate_callees = true;
    assert_trimmed(options, "main:1 work:0 24\nwork:10 hash:0 4\n/lib/libc.so hash:0 2\n");
}

TEST(a_tree_by_line_keeps_lines_apart) {
    struct profile *profile = example();
    struct tree *tree = reshape_to_tree(profile, TREE_BY_LINE, NULL, ST);
    assert_tree(tree, "libc.so!0xab;hash 2\nmain;serve;work;hash 4\nmain;work 16\nmain;work 8\n");
    tree_free(tree);
    profile_free(profile);
}

static bool round_trip(void *source, struct status *st) {
    struct tree *tree = reshape_to_tree(source, TREE_BY_NAME, NULL, st);
    struct profile *profile = tree ? reshape_to_profile(tree, NULL, st) : NULL;
    bool ok = profile && trim_profile(&profile, &(struct trim_options){.max_nodes = 2}, NULL, st);
    tree_free(tree);
    profile_free(profile);
    return ok;
}

TEST(survives_failed_allocations) {
    struct profile *profile = example();
    testing_fail_each_allocation(round_trip, profile);
    profile_free(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_model),
        cmocka_unit_test(inlined_calls_and_addresses_are_frames),
        cmocka_unit_test(go_pgo_overrides_the_rest_and_spares_the_lines_of_callers),
        cmocka_unit_test(a_tree_by_line_keeps_lines_apart),
        cmocka_unit_test(survives_failed_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
