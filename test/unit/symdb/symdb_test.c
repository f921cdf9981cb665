/* The model is text: a stack is described by every field of every symbol in it, so two stacks are
 * the same exactly if their descriptions are. */
#include <inttypes.h>

#include "symdb/resolve.h"
#include "symdb/symdb.h"
#include "test/support/symdb_rig.h"
#include "test/support/tree_rebuild.h"
#include "test/support/tree_text.h"

/* The description of a sample's stack, from the leaf's `skipped`-th caller on. */
static void describe_sample(const struct profile *p, size_t index, uint32_t skipped,
                            struct buf *out) {
    const struct sample *sample = &p->samples.at[index];
    out->len = 0;
    for (uint32_t i = skipped; i < sample->depth; i++)
        describe_location(SYMBOLS_OF(p), p->frames.at[sample->first_frame + i], out);
}

static void describe_stack(const struct symdb *db, uint32_t node, struct buf *out) {
    out->len = 0;
    for (; node; node = db->nodes.at[node].parent) {
        assert_in_range(node, db->nodes.at[node].parent + 1, db->nodes.len - 1);
        describe_location(SYMBOLS_OF(db), db->nodes.at[node].location, out);
    }
}

static void assert_holds(const struct symdb *db, const struct profile *p, const uint32_t *stacks) {
    struct buf expected = {0}, found = {0};
    for (size_t i = 0; i < p->samples.len; i++) {
        describe_sample(p, i, 0, &expected);
        describe_stack(db, stacks[i], &found);
        assert_true(str_equal(buf_view(&expected), buf_view(&found)));
    }
    buf_release(&expected);
    buf_release(&found);
}

static struct buf encoded(const struct symdb *db, struct symdb_mark since) {
    struct buf bytes = {0};
    symdb_encode(db, since, &bytes);
    assert_ok(buf_ok(&bytes, ST));
    return bytes;
}

static void assert_identical(const struct symdb *a, const struct symdb *b) {
    struct buf left = encoded(a, SYMDB_START), right = encoded(b, SYMDB_START);
    assert_true(str_equal(buf_view(&left), buf_view(&right)));
    buf_release(&left);
    buf_release(&right);
}

/* Notes every stack of the profile, and every caller's. */
static void model_add(struct strtab *model, const struct profile *p) {
    struct buf text = {0};
    uint32_t id;
    for (size_t i = 0; i < p->samples.len; i++) {
        for (uint32_t skipped = 0; skipped <= p->samples.at[i].depth; skipped++) {
            describe_sample(p, i, skipped, &text);
            assert_ok(strtab_intern(model, buf_view(&text), &id, ST));
        }
    }
    buf_release(&text);
}

TEST(each_distinct_stack_gets_one_id_that_lasts) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile *p[] = {random_profile(seed), random_profile(~seed)};
        struct symdb *db = empty_db();
        struct strtab model = {0};
        uint32_t stacks[2][SAMPLES], again[SAMPLES];
        for (size_t i = 0; i < 2; i++) {
            assert_ok(import_all(db, p[i], stacks[i], ST));
            model_add(&model, p[i]);
            assert_int_equal(db->nodes.len, model.len);
        }
        struct symdb_mark before = symdb_mark(db);
        for (size_t i = 0; i < 2; i++) {
            assert_holds(db, p[i], stacks[i]);
            assert_ok(import_all(db, p[i], again, ST));
            assert_memory_equal(again, stacks[i], sizeof again);
            profile_free(p[i]);
        }
        struct symdb_mark after = symdb_mark(db);
        assert_memory_equal(&after, &before, sizeof after);
        strtab_release(&model);
        symdb_free(db);
    }
}

static void assert_in_canonical_order(const struct symdb *db) {
    for (size_t i = 1; i < db->strings.len; i++)
        assert_true(str_compare(db->strings.at[i - 1], db->strings.at[i]) < 0);
    for (size_t i = 1; i < db->functions.len; i++)
        assert_true(db->functions.at[i - 1].name <= db->functions.at[i].name);
    const struct stack_node *nodes = db->nodes.at;
    for (uint32_t i = 1; i < db->nodes.len; i++) {
        if (nodes[i].parent == i - 1)
            continue;
        uint32_t sibling = i - 1; /* in preorder, the node before lies below the previous sibling */
        while (sibling && nodes[sibling].parent != nodes[i].parent)
            sibling = nodes[sibling].parent;
        assert_true(sibling && nodes[sibling].location < nodes[i].location);
    }
}

TEST(sorting_gives_the_same_database_whatever_the_order_of_import) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile *p[] = {random_profile(seed), random_profile(~seed)};
        struct symdb *db[2];
        uint32_t stacks[2][2 * SAMPLES], alone[SAMPLES];
        for (size_t i = 0; i < 2; i++) {
            db[i] = db_of(p[i], stacks[i] + i * SAMPLES);
            assert_ok(import_all(db[i], p[!i], stacks[i] + (1 - i) * SAMPLES, ST));
            db[i] = sorted(db[i], stacks[i], COUNT_OF(stacks[i]));
            assert_holds(db[i], p[i], stacks[i] + i * SAMPLES);
        }
        assert_in_canonical_order(db[0]);
        assert_identical(db[0], db[1]);
        assert_memory_equal(stacks[0], stacks[1], sizeof stacks[0]);

        struct symdb *part = sorted(db_of(p[0], alone), alone, SAMPLES);
        for (size_t i = 1; i < SAMPLES; i++)
            assert_int_equal(alone[i - 1] < alone[i], stacks[0][i - 1] < stacks[0][i]);
        symdb_free(part);
        for (size_t i = 0; i < 2; i++) {
            symdb_free(db[i]);
            profile_free(p[i]);
        }
    }
}

TEST(sorting_some_stacks_is_the_same_as_importing_them_and_sorting) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile *p = random_profile(seed);
        uint32_t all[SAMPLES], imported[SAMPLES * MAX_DEPTH + 1] = {0}, direct[COUNT_OF(imported)];
        struct symdb *whole = db_of(p, all), *expected = empty_db();
        for (size_t i = 0; i < seed % SAMPLES; i++)
            imported[all[i]] = 1;
        memcpy(direct, imported, sizeof direct);
        assert_ok(symdb_import_nodes(expected, whole, imported, ST));
        expected = sorted(expected, imported, whole->nodes.len);
        symdb_trim(whole);
        struct symdb *some = symdb_sort_some(whole, direct, ST);
        assert_ok(some);
        assert_identical(some, expected);
        assert_memory_equal(direct, imported, sizeof direct);
        symdb_free(some);
        symdb_free(expected);
        symdb_free(whole);
        profile_free(p);
    }
}

TEST(a_part_of_a_profile_or_of_a_database_brings_only_its_own_symbols) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile *p = random_profile(seed);
        uint32_t all[SAMPLES], chosen[SAMPLES] = {0}, copied[SAMPLES];
        struct symdb *whole = db_of(p, all), *of_samples = empty_db(), *of_nodes = empty_db();
        struct ids nodes = {0};
        assert_ok(vec_resize(&nodes, whole->nodes.len, ST));
        size_t count = seed % 8;
        for (size_t i = 0; i < count; i++)
            chosen[i] = nodes.at[all[i]] = 1;
        assert_ok(symdb_import_samples(of_samples, p, chosen, ST));
        assert_ok(symdb_import_nodes(of_nodes, whole, nodes.at, ST));
        for (size_t i = count; i < SAMPLES; i++)
            assert_int_equal(chosen[i], 0);

        p->samples.len = count;
        for (size_t i = 0; i < count; i++)
            copied[i] = nodes.at[all[i]];
        assert_holds(of_samples, p, chosen);
        assert_holds(of_nodes, p, copied);
        /* Stacks that came as nodes are found again as samples. */
        assert_ok(import_all(of_nodes, p, chosen, ST));
        assert_memory_equal(chosen, copied, count * sizeof *chosen);

        struct symdb *expected = sorted(db_of(p, all), NULL, 0);
        of_samples = sorted(of_samples, NULL, 0);
        of_nodes = sorted(of_nodes, NULL, 0);
        assert_identical(of_samples, expected);
        assert_identical(of_nodes, expected);
        assert_true(expected->locations.len <= count * MAX_DEPTH);
        assert_true(expected->functions.len <= expected->lines.len);
        assert_true(count || expected->strings.len + expected->mappings.len == 2);
        symdb_free(expected);
        symdb_free(of_samples);
        symdb_free(of_nodes);
        symdb_free(whole);
        vec_release(&nodes);
        profile_free(p);
    }
}

static bool decode(struct symdb *db, struct str bytes, struct status *st) {
    struct cursor in = cursor_over(bytes);
    return symdb_decode(db, &in, st);
}

TEST(deltas_decode_to_the_same_database_as_the_whole) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct symdb *db = empty_db(), *of_deltas = empty_db();
        for (uint64_t step = 0; step < 4; step++) { /* every second one adds nothing */
            struct profile *p = random_profile(seed + step / 2);
            struct symdb_mark mark = symdb_mark(db);
            uint32_t stacks[SAMPLES];
            assert_ok(import_all(db, p, stacks, ST));
            struct buf delta = encoded(db, mark), whole = encoded(db, SYMDB_START);
            assert_true(step % 2 ? delta.len == 5 : delta.len > 5);
            buf_text(&delta, "rest");
            struct cursor in = cursor_over(buf_view(&delta));
            assert_ok(symdb_decode(of_deltas, &in, ST));
            assert_int_equal(in.left, strlen("rest"));
            struct symdb *of_whole = empty_db();
            assert_ok(decode(of_whole, buf_view(&whole), ST));
            assert_holds(of_whole, p, stacks);
            assert_holds(of_deltas, p, stacks);
            assert_identical(of_deltas, db);
            symdb_free(of_whole);
            buf_release(&delta);
            buf_release(&whole);
            profile_free(p);
        }
        symdb_free(db);
        symdb_free(of_deltas);
    }
}

/* Stored data has this form, so a change here is a new version of the format. */
static const uint8_t stored[] = {
    3,    1,   2,   2,   2,                                             /* counts */
    4,    'm', 'a', 'i', 'n', 1,  'f', 6, '/', 'x', '/', 'l', 'i', 'b', /* strings 1 to 3 */
    16,   32,  0,   3,   0,   0,                                        /* mapping 1 */
    1,    0,   0,   0,   2,   0,          /* function main, from line 1 */
    2,    0,   3,   0,   0,   0,          /* function f, in /x/lib */
    0,    0,   0,   2,   1,   14, 0,   6, /* location: f:7, inlined into main:3 */
    0x80, 1,   1,   0,   0,               /* location: 0x80 in mapping 1 */
    1,    1,   0,   1,                    /* nodes: parents, then locations */
};

static struct tree *tidied(struct tree *tree, struct status *st) {
    if (tree && tree_tidy(&tree, st))
        return tree;
    tree_free(tree);
    return NULL;
}

/* Made in both ways, which must agree. The few come backwards, each in two parts. */
static struct tree *named_tree(const struct stack_names *names, const int64_t *sums,
                               struct status *st) {
    struct stack_value few[2 * (SAMPLES * MAX_DEPTH + 1)];
    size_t count = 0;
    int64_t total = 0, *copy = mem_array(names->stack_count, sizeof *copy, st);
    if (!copy)
        return NULL;
    for (uint32_t i = names->stack_count; i--;) {
        total += copy[i] = sums[i];
        if (sums[i] || i % 7 == 0) {
            few[count++] = (struct stack_value){i, sums[i] + 3};
            few[count++] = (struct stack_value){i, -3};
        }
    }
    struct tree *tree = tidied(stack_names_tree(names, copy, names->stack_count, total, st), st);
    struct tree *same = tree ? tidied(stack_names_tree_of_few(names, few, count, st), st) : NULL;
    assert_true(!same || trees_are_equal(tree, same));
    tree_free(tree);
    return same;
}

TEST(inlined_calls_become_frames_and_bare_addresses_get_names) {
    struct symdb *db = empty_db();
    assert_ok(decode(db, str_bytes(stored, sizeof stored), ST));
    struct buf again = encoded(db, SYMDB_START);
    assert_true(str_equal(buf_view(&again), str_bytes(stored, sizeof stored)));
    struct stack_names *names = stack_names_new(db, TREE_BY_LINE, NULL, ST);
    assert_ok(names);
    struct tree *tree = named_tree(names, (int64_t[]){0, 2, 5}, ST);
    assert_ok(tree);
    assert_tree(tree, "main;f 2\nmain;f;lib!0x80 5\n");
    const struct frame *inlined = &tree->frames[tree->frame[2]];
    assert_int_equal(inlined->line, 7);
    assert_str(inlined->file, "/x/lib");
    tree_free(tree);
    stack_names_free(names);
    buf_release(&again);
    symdb_free(db);
}

static void assert_ids_are_in_range(const struct symdb *db) {
    size_t strings = db->strings.len;
    for (size_t i = 0; i < db->mappings.len; i++)
        assert_true(db->mappings.at[i].file < strings && db->mappings.at[i].build_id < strings);
    for (size_t i = 0; i < db->functions.len; i++) {
        const struct function *f = &db->functions.at[i];
        assert_true(f->name < strings && f->system_name < strings && f->file < strings &&
                    f->kind < strings);
    }
    for (size_t i = 0; i < db->lines.len; i++)
        assert_true(db->lines.at[i].function < db->functions.len);
    for (size_t i = 0; i < db->locations.len; i++) {
        const struct location *l = &db->locations.at[i];
        assert_true(l->mapping < db->mappings.len &&
                    l->first_line + l->line_count <= db->lines.len);
    }
    for (size_t i = 1; i < db->nodes.len; i++)
        assert_true(db->nodes.at[i].parent < i && db->nodes.at[i].location < db->locations.len);
}

TEST(damaged_bytes_are_data_loss_or_a_sound_database) {
    for (size_t at = 0; at < sizeof stored; at++) {
        for (unsigned value = 0; value <= UINT8_MAX; value++) {
            uint8_t damaged[sizeof stored];
            memcpy(damaged, stored, sizeof stored);
            damaged[at] = (uint8_t)value;
            struct symdb *db = empty_db();
            if (!decode(db, str_bytes(damaged, sizeof damaged), ST))
                assert_fails(false, STATUS_DATA_LOSS, "are malformed");
            assert_ids_are_in_range(db);
            symdb_free(db);
        }
    }
}

TEST(a_delta_that_is_cut_short_leaves_the_earlier_content) {
    struct profile *first = random_profile(1), *second = random_profile(2);
    uint32_t stacks[SAMPLES], later[SAMPLES];
    struct symdb *db = db_of(first, stacks);
    struct symdb_mark mark = symdb_mark(db);
    struct buf base = encoded(db, SYMDB_START);
    second->samples.len = 5;
    assert_ok(import_all(db, second, later, ST));
    struct buf delta = encoded(db, mark);
    for (size_t len = 0; len < delta.len; len++) {
        struct symdb *copy = empty_db();
        assert_ok(decode(copy, buf_view(&base), ST));
        assert_fails(decode(copy, str_bytes(delta.ptr, len), ST), STATUS_DATA_LOSS, "malformed");
        assert_holds(copy, first, stacks);
        symdb_free(copy);
    }
    buf_release(&base);
    buf_release(&delta);
    symdb_free(db);
    profile_free(first);
    profile_free(second);
}

static void descend(struct tree_builder *builder, uint32_t *node, struct frame frame) {
    uint32_t id;
    assert_ok(tree_builder_frame(builder, &frame, &id, ST));
    assert_ok(tree_builder_child(builder, *node, id, node, ST));
}

static void descend_location(struct tree_builder *builder, uint32_t *node, const struct profile *p,
                             const struct location *l, enum tree_detail detail) {
    const struct str *strings = p->strings.at;
    if (!l->line_count) {
        struct str file = strings[p->mappings.at[l->mapping].file];
        if (str_is(file, "/lib/c.so"))
            file = STR("c.so");
        struct buf name = {0};
        buf_str(&name, file.len ? file : STR("unknown"));
        buf_printf(&name, "!0x%" PRIx64, l->address);
        descend(builder, node, (struct frame){.name = buf_view(&name)});
        buf_release(&name);
    }
    for (uint32_t i = l->line_count; i--;) {
        const struct line *line = &p->lines.at[l->first_line + i];
        const struct function *f = &p->functions.at[line->function];
        struct frame frame = {strings[f->name], strings[f->kind], strings[f->file], line->number,
                              f->flags};
        descend(builder, node, detail == TREE_BY_LINE ? frame : (struct frame){.name = frame.name});
    }
}

/* The profile's tree, made a sample at a time, must be `tree`. */
static void assert_is_tree_of(const struct tree *tree, const struct profile *p,
                              enum tree_detail detail) {
    struct tree_builder builder = {0};
    for (size_t i = 0; i < p->samples.len; i++) {
        const struct sample *sample = &p->samples.at[i];
        uint32_t node = 0;
        for (uint32_t depth = sample->depth; depth--;)
            descend_location(&builder, &node, p,
                             &p->locations.at[p->frames.at[sample->first_frame + depth]], detail);
        if (node)
            assert_ok(tree_builder_add(&builder, node, p->values.at[i], ST));
    }
    struct tree *expected = tree_builder_finish(&builder, NULL, ST);
    assert_ok(expected);
    struct buf left = {0}, right = {0};
    tree_encode(tree, &left);
    tree_encode(expected, &right);
    assert_true(str_equal(buf_view(&left), buf_view(&right)));
    buf_release(&left);
    buf_release(&right);
    tree_free(expected);
    tree_builder_release(&builder);
}

TEST(sums_become_the_same_tree_as_the_samples_would) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile *p = random_profile(seed);
        uint32_t stacks[SAMPLES];
        struct symdb *db = db_of(p, stacks);
        if (seed % 2)
            db = sorted(db, stacks, SAMPLES);
        p->samples.len = SAMPLES / 2; /* the other stacks have no value, and must not show */
        int64_t sums[SAMPLES * MAX_DEPTH + 1] = {0};
        for (size_t i = 0; i < p->samples.len; i++)
            sums[stacks[i]] += stacks[i] ? p->values.at[i] : 0;
        for (enum tree_detail detail = TREE_BY_NAME; detail <= TREE_BY_LINE; detail++) {
            struct stack_names *names = stack_names_new(db, detail, NULL, ST);
            assert_ok(names);
            struct tree *tree = named_tree(names, sums, ST);
            assert_ok(tree);
            assert_is_tree_of(tree, p, detail);
            tree_free(tree);
            stack_names_free(names);
        }
        symdb_free(db);
        profile_free(p);
    }
}

static bool use_every_function(void *profile, struct status *st) {
    struct symdb *db = symdb_new(st), *copy = symdb_new(st), *decoded = symdb_new(st),
                 *in_order = NULL;
    struct buf bytes = {0};
    struct stack_names *names = NULL;
    struct tree *tree = NULL;
    uint32_t ids[SAMPLES * MAX_DEPTH + 1] = {0};
    int64_t sums[COUNT_OF(ids)] = {0, 1, 2, 3};
    if (!db || !copy || !decoded || !import_all(db, profile, ids, st))
        goto done;
    for (size_t i = 0; i < db->nodes.len; i++)
        ids[i] = 1;
    if (!symdb_import_nodes(copy, db, ids, st))
        goto done;
    in_order = symdb_sort(copy, ids, st);
    if (!in_order)
        goto done;
    symdb_encode(in_order, SYMDB_START, &bytes);
    if (!buf_ok(&bytes, st) || !decode(decoded, buf_view(&bytes), st))
        goto done;
    names = stack_names_new(decoded, TREE_BY_LINE, NULL, st);
    if (names)
        tree = named_tree(names, sums, st);
done:;
    bool ok = tree != NULL;
    tree_free(tree);
    stack_names_free(names);
    buf_release(&bytes);
    symdb_free(in_order);
    symdb_free(decoded);
    symdb_free(copy);
    symdb_free(db);
    return ok;
}

TEST(any_allocation_may_fail) {
    struct profile *p = random_profile(3);
    testing_fail_each_allocation(use_every_function, p);
    profile_free(p);
}

TEST(an_import_that_lacked_memory_can_be_repeated) {
    struct profile *p = random_profile(4);
    uint32_t stacks[SAMPLES];
    struct symdb *expected = db_of(p, stacks);
    bool failed = true;
    for (uint64_t n = 1; failed; n++) {
        struct symdb *db = empty_db();
        mem_fail_nth(n);
        failed = !import_all(db, p, stacks, ST);
        mem_fail_nth(0);
        assert_ok(import_all(db, p, stacks, ST));
        assert_holds(db, p, stacks);
        assert_identical(db, expected);
        symdb_free(db);
    }
    symdb_free(expected);
    profile_free(p);
}

TEST(a_stack_has_one_id_however_much_of_it_is_shared_callers) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile *whole = random_profile(seed), *p = random_profile(seed);
        struct shared_callers callers = {0};
        uint32_t joined[SAMPLES], again[SAMPLES];
        assert_ok(vec_resize(&callers.runs, 1, ST) &&
                  vec_resize(&callers.run_of_sample, SAMPLES, ST));
        callers.frames = whole->frames;
        for (size_t i = 0; i < SAMPLES; i++) {
            struct sample *sample = &p->samples.at[i];
            uint32_t shared = sample->depth ? (uint32_t)(seed + i) % sample->depth : 0;
            sample->depth -= shared;
            callers.run_of_sample.at[i] = shared ? (uint32_t)callers.runs.len : 0;
            struct caller_run run = {sample->first_frame + sample->depth, shared};
            assert_ok(!shared || vec_push(&callers.runs, run, ST));
            joined[i] = again[i] = i < 2 * seed;
        }
        struct symdb *db = empty_db(), *plain = empty_db();
        assert_ok(symdb_import_joined(db, p, &callers, joined, ST));
        assert_ok(symdb_import_samples(plain, whole, again, ST));
        assert_int_equal(db->nodes.len, plain->nodes.len);
        assert_int_equal(db->locations.len, plain->locations.len);

        assert_ok(import_all(db, whole, again, ST));
        assert_memory_equal(joined, again, 2 * seed * sizeof *joined);
        for (size_t i = 0; i < SAMPLES; i++)
            joined[i] = 1;
        assert_ok(symdb_import_joined(db, p, &callers, joined, ST));
        assert_memory_equal(joined, again, sizeof joined);
        callers.frames = (struct ids){0};
        shared_callers_release(&callers);
        symdb_free(db);
        symdb_free(plain);
        profile_free(whole);
        profile_free(p);
    }
}

TEST(stacks_whose_hashes_collide_are_told_apart) {
    uint64_t drawn = hash_seed;
    hash_seed = 0; /* hash_step then only exchanges the halves of an exclusive or */
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile *p = random_profile(seed);
        for (size_t i = 0; i < p->frames.len; i++)
            p->frames.at[i] %= 3;
        uint32_t stacks[SAMPLES], again[SAMPLES];
        struct symdb *db = db_of(p, stacks);
        assert_holds(db, p, stacks);
        assert_ok(import_all(db, p, again, ST));
        assert_memory_equal(again, stacks, sizeof again);
        symdb_free(db);
        profile_free(p);
    }
    hash_seed = drawn;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_distinct_stack_gets_one_id_that_lasts),
        cmocka_unit_test(sorting_gives_the_same_database_whatever_the_order_of_import),
        cmocka_unit_test(sorting_some_stacks_is_the_same_as_importing_them_and_sorting),
        cmocka_unit_test(a_part_of_a_profile_or_of_a_database_brings_only_its_own_symbols),
        cmocka_unit_test(deltas_decode_to_the_same_database_as_the_whole),
        cmocka_unit_test(inlined_calls_become_frames_and_bare_addresses_get_names),
        cmocka_unit_test(damaged_bytes_are_data_loss_or_a_sound_database),
        cmocka_unit_test(a_delta_that_is_cut_short_leaves_the_earlier_content),
        cmocka_unit_test(sums_become_the_same_tree_as_the_samples_would),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(an_import_that_lacked_memory_can_be_repeated),
        cmocka_unit_test(a_stack_has_one_id_however_much_of_it_is_shared_callers),
        cmocka_unit_test(stacks_whose_hashes_collide_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
