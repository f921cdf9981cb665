/* Random profiles, and databases made of them. */
#ifndef TEST_SUPPORT_SYMDB_RIG_H
#define TEST_SUPPORT_SYMDB_RIG_H
#include "symdb/symdb.h"
#include "test/support/testing.h"

enum { SAMPLES = 80, MAX_DEPTH = 6, SEEDS = 30 };

/* The tables that a profile and a database both have. */
struct symbols {
    const struct str *strings;
    const struct mapping *mappings;
    const struct function *functions;
    const struct line *lines;
    const struct location *locations;
};

#define SYMBOLS_OF(owner) \
    ((struct symbols){(owner)->strings.at, (owner)->mappings.at, (owner)->functions.at, \
                      (owner)->lines.at, (owner)->locations.at})

static inline void describe_location(struct symbols s, uint32_t id, struct buf *out) {
    const struct location *l = &s.locations[id];
    const struct mapping *m = &s.mappings[l->mapping];
    buf_varints(out, l->address, l->flags, l->line_count, m->start, m->limit, m->offset, m->flags);
    buf_sized(out, s.strings[m->file]);
    buf_sized(out, s.strings[m->build_id]);
    for (uint32_t i = 0; i < l->line_count; i++) {
        const struct line *line = &s.lines[l->first_line + i];
        const struct function *f = &s.functions[line->function];
        buf_varints(out, (uint64_t)line->number, (uint64_t)f->start_line, f->flags);
        buf_sized(out, s.strings[f->name]);
        buf_sized(out, s.strings[f->system_name]);
        buf_sized(out, s.strings[f->file]);
        buf_sized(out, s.strings[f->kind]);
    }
}

/* Mostly 0, so that records are often equal, or differ in one field alone. */
static inline uint32_t rarely(uint64_t *seed, uint32_t bound) {
    return random_below(seed, 6) ? 0 : random_below(seed, bound);
}

static inline void add_random_symbols(struct profile *p, uint64_t *seed) {
    static const char *const words[] = {"b", "a", "ab", "/lib/c.so", "", "a", "b"};
    enum { STRINGS = COUNT_OF(words) + 1, MAPPINGS = 8, FUNCTIONS = 40, LOCATIONS = 70 };
    for (size_t i = 0, first = random_below(seed, STRINGS); i < COUNT_OF(words); i++)
        assert_ok(vec_push(&p->strings, str_from(words[(first + i) % COUNT_OF(words)]), ST));
    while (p->mappings.len < MAPPINGS) {
        struct mapping m = {rarely(seed, 3),       rarely(seed, 3),       rarely(seed, 3),
                            rarely(seed, STRINGS), rarely(seed, STRINGS), rarely(seed, 3)};
        assert_ok(vec_push(&p->mappings, m, ST));
    }
    while (p->functions.len < FUNCTIONS) {
        struct function f = {-(int64_t)rarely(seed, 3), 1 + random_below(seed, 3),
                             rarely(seed, STRINGS),     rarely(seed, STRINGS),
                             rarely(seed, STRINGS),     rarely(seed, 2)};
        assert_ok(vec_push(&p->functions, f, ST));
    }
    while (p->locations.len < LOCATIONS) {
        struct location l = {(uint64_t)rarely(seed, 3) << 62, random_below(seed, MAPPINGS),
                             (uint32_t)p->lines.len, random_below(seed, 3), rarely(seed, 2)};
        assert_ok(vec_push(&p->locations, l, ST));
        for (uint32_t i = 0; i < l.line_count; i++) {
            struct line line = {1 - (int64_t)rarely(seed, 3), random_below(seed, FUNCTIONS)};
            assert_ok(vec_push(&p->lines, line, ST));
        }
    }
}

/* Its tables have duplicates and unused entries, and its stacks share their callers. */
static inline struct profile *random_profile(uint64_t seed) {
    struct profile *p = profile_new(ST);
    assert_ok(p && vec_resize(&p->types, 1, ST));
    add_random_symbols(p, &seed);
    uint32_t frames[MAX_DEPTH] = {0};
    for (int64_t value = 1; value <= SAMPLES; value++) {
        uint32_t depth = random_below(&seed, MAX_DEPTH + 1);
        for (uint32_t i = random_below(&seed, MAX_DEPTH + 1); i--;)
            frames[i] = random_below(&seed, (uint32_t)p->locations.len);
        struct sample sample = {0};
        assert_ok(profile_add_stack(p, frames + MAX_DEPTH - depth, depth, &sample, ST));
        assert_ok(profile_add_sample(p, sample, &value, ST));
    }
    return p;
}

static inline struct symdb *empty_db(void) {
    struct symdb *db = symdb_new(ST);
    assert_ok(db);
    return db;
}

static inline bool import_all(struct symdb *db, const struct profile *p, uint32_t *stacks,
                              struct status *st) {
    for (size_t i = 0; i < p->samples.len; i++)
        stacks[i] = 1;
    return symdb_import_samples(db, p, stacks, st);
}

static inline struct symdb *db_of(const struct profile *p, uint32_t *stacks) {
    struct symdb *db = empty_db();
    assert_ok(import_all(db, p, stacks, ST));
    return db;
}

/* Frees `db`. `stacks` are moved to their new ids. */
static inline struct symdb *sorted(struct symdb *db, uint32_t *stacks, size_t count) {
    uint32_t *places = mem_array(db->nodes.len, sizeof *places, ST);
    assert_ok(places);
    struct symdb *result = symdb_sort(db, places, ST);
    assert_ok(result);
    for (size_t i = 0; i < count; i++)
        stacks[i] = places[stacks[i]];
    mem_free(places);
    symdb_free(db);
    return result;
}
#endif
