#include "store/encoding/series.h"

#include "pkg/base/cancel.h"

/* The lists run backwards, through links that are an index plus 1. */
struct term {          /* a name with one of its values */
    uint32_t previous; /* with the same name */
    uint32_t last_posting, series_count;
};

struct posting { /* a term in one series */
    uint32_t term, series;
    uint32_t previous; /* of the same term */
};

static uint32_t first_posting(const struct series_index *index, uint32_t id) {
    return id ? index->ends.at[id - 1] : 0;
}

static uint32_t name_of(const struct series_index *index, uint32_t term) {
    return (uint32_t)(index->term_keys.at[term] >> 32);
}

static struct label label_of(const struct series_index *index, uint32_t term) {
    return (struct label){index->strings.at[name_of(index, term)],
                          index->strings.at[(uint32_t)index->term_keys.at[term]]};
}

static uint64_t hash_labels(struct labels labels) {
    uint64_t hash = 0;
    for (size_t i = 0; i < labels.len; i++)
        hash = hash_u64(hash ^ hash_bytes(labels.at[i].name.ptr, labels.at[i].name.len)) +
               hash_bytes(labels.at[i].value.ptr, labels.at[i].value.len);
    return hash;
}

static bool has_labels(const struct series_index *index, uint32_t id, struct labels labels) {
    uint32_t first = first_posting(index, id);
    if (index->ends.at[id] - first != labels.len)
        return false;
    for (size_t i = 0; i < labels.len; i++) {
        struct label label = label_of(index, index->postings.at[first + i].term);
        if (!str_equal(label.value, labels.at[i].value) ||
            !str_equal(label.name, labels.at[i].name))
            return false;
    }
    return true;
}

bool series_find(const struct series_index *index, struct labels labels, uint32_t *id) {
    struct hashindex_probe probe = hashindex_probe(&index->by_labels, hash_labels(labels));
    while (hashindex_next(&probe, id))
        if (has_labels(index, *id, labels))
            return true;
    return false;
}

static bool intern_term(struct series_index *index, struct label label, uint32_t *term,
                        struct status *st) {
    uint32_t name, value;
    if (!vec_resize(&index->last_terms, index->strings.len + 2, st) ||
        !vec_reserve(&index->terms, 1, st) ||
        !strtab_intern(&index->strings, label.name, &name, st) ||
        !strtab_intern(&index->strings, label.value, &value, st) ||
        !numtab_intern(&index->term_keys, numtab_pair(name, value), term, st))
        return false;
    if (*term == index->terms.len) {
        index->terms.at[index->terms.len++] = (struct term){.previous = index->last_terms.at[name]};
        index->last_terms.at[name] = *term + 1;
    }
    return true;
}

/* All that can fail comes before the first link is made. */
static bool add_series(struct series_index *index, struct labels labels, struct status *st) {
    size_t first = index->postings.len, id = series_count(index);
    if (labels.len >= UINT32_MAX - first)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a service has more than 2^32 labels");
    if (!vec_reserve(&index->postings, labels.len, st) || !vec_reserve(&index->ends, 1, st))
        return false;
    for (size_t i = 0; i < labels.len; i++)
        if (!intern_term(index, labels.at[i], &index->postings.at[first + i].term, st))
            return false;
    if (!hashindex_add(&index->by_labels, hash_labels(labels), id, st))
        return false;
    for (size_t i = 0; i < labels.len; i++) {
        struct posting *posting = &index->postings.at[index->postings.len++];
        struct term *term = &index->terms.at[posting->term];
        posting->series = (uint32_t)id;
        posting->previous = term->last_posting;
        term->last_posting = (uint32_t)index->postings.len;
        term->series_count++;
    }
    index->ends.at[index->ends.len++] = (uint32_t)index->postings.len;
    return true;
}

bool series_intern(struct series_index *index, struct labels labels, uint32_t *id,
                   struct status *st) {
    if (series_find(index, labels, id))
        return true;
    *id = (uint32_t)series_count(index);
    return add_series(index, labels, st);
}

bool series_labels(const struct series_index *index, uint32_t id, struct arena *arena,
                   struct labels *out, struct status *st) {
    uint32_t first = first_posting(index, id), count = index->ends.at[id] - first;
    struct label *labels = arena_array(arena, count, sizeof *labels, st);
    if (!labels)
        return false;
    for (uint32_t i = 0; i < count; i++)
        labels[i] = label_of(index, index->postings.at[first + i].term);
    *out = (struct labels){labels, count};
    return true;
}

/* A matcher, as it applies to one index. */
struct test {
    const struct matcher *matcher;
    uint32_t name; /* a string, or UINT32_MAX if no series has it */
    bool accepts_absent;
    uint32_t last_term; /* plus 1; series mostly share a value with the one before */
    bool accepts_last;
    pthread_rwlock_t *lock; /* of an index that grows, or NULL */
};

/* A regular expression may be slow, and a writer that waits for the lock holds up all who come
 * after it. The value stays where it is meanwhile, but the index's arrays may move. */
static bool test_term(const struct series_index *index, const struct test *test, uint32_t term,
                      bool *accepts, struct status *st) {
    struct str value = label_of(index, term).value;
    bool lets_go = test->lock && test->matcher->regex;
    if (lets_go)
        pthread_rwlock_unlock(test->lock);
    bool ok = matcher_test(test->matcher, value, accepts, st);
    if (lets_go)
        pthread_rwlock_rdlock(test->lock);
    return ok;
}

static bool test_series(const struct series_index *index, uint32_t id, struct test *test,
                        bool *passes, struct status *st) {
    for (uint32_t i = first_posting(index, id); i < index->ends.at[id]; i++) {
        uint32_t term = index->postings.at[i].term;
        if (name_of(index, term) != test->name)
            continue;
        if (test->last_term != term + 1 && !test_term(index, test, term, &test->accepts_last, st))
            return false;
        test->last_term = term + 1;
        *passes = test->accepts_last;
        return true;
    }
    *passes = test->accepts_absent;
    return true;
}

static bool keep_passing(const struct series_index *index, struct test *test, struct ids *series,
                         struct status *st) {
    size_t kept = 0;
    for (size_t i = 0; i < series->len; i++) {
        bool passes;
        if (!cancel_step(0, st) || !test_series(index, series->at[i], test, &passes, st))
            return false;
        if (passes)
            series->at[kept++] = series->at[i];
    }
    series->len = kept;
    return true;
}

/* The terms that a test accepts, and how many series have them. */
static bool accepted_terms(const struct series_index *index, const struct test *test,
                           struct ids *terms, size_t *series, struct status *st) {
    uint32_t value, term;
    terms->len = *series = 0;
    if (test->name == UINT32_MAX)
        return true;
    if (test->matcher->op == MATCH_EQUAL) {
        if (!strtab_find(&index->strings, test->matcher->value, &value) ||
            !numtab_find(&index->term_keys, numtab_pair(test->name, value), &term))
            return true;
        *series = index->terms.at[term].series_count;
        return vec_push(terms, term, st);
    }
    for (uint32_t link = index->last_terms.at[test->name]; link;
         link = index->terms.at[link - 1].previous) {
        bool accepts;
        if (!test_term(index, test, link - 1, &accepts, st))
            return false;
        if (!accepts)
            continue;
        *series += index->terms.at[link - 1].series_count;
        if (!vec_push(terms, link - 1, st))
            return false;
    }
    return true;
}

/* Replaces the candidates by those of `test`, if it has fewer. `*narrowest` is how many there are,
 * and *chosen the test that gave them. */
static bool narrow(const struct series_index *index, const struct test *test, struct ids *terms,
                   size_t *narrowest, const struct test **chosen, struct status *st) {
    struct ids accepted = {0};
    size_t series;
    bool ok = accepted_terms(index, test, &accepted, &series, st);
    if (ok && series < *narrowest) {
        struct ids wider = *terms;
        *terms = accepted;
        accepted = wider;
        *narrowest = series;
        *chosen = test;
    }
    vec_release(&accepted);
    return ok;
}

/* Equalities cost one lookup each, so they go first. The others cost a look at every value of
 * their name, which is only worth it while the candidates are many. */
static bool find_candidates(const struct series_index *index, const struct test *tests,
                            size_t count, const struct test **chosen, struct ids *out,
                            struct status *st) {
    enum { FEW = 64 };
    struct ids terms = {0};
    size_t narrowest = series_count(index);
    bool ok = true;
    for (int equalities = 1; equalities >= 0; equalities--)
        for (size_t i = 0; ok && i < count && (equalities || narrowest > FEW); i++)
            if (!tests[i].accepts_absent && (tests[i].matcher->op == MATCH_EQUAL) == equalities)
                ok = narrow(index, &tests[i], &terms, &narrowest, chosen, st);
    out->len = 0;
    ok = ok && vec_reserve(out, narrowest, st);
    for (uint32_t id = 0; ok && !*chosen && id < narrowest; id++)
        out->at[out->len++] = id;
    for (size_t i = 0; ok && i < terms.len; i++)
        for (uint32_t link = index->terms.at[terms.at[i]].last_posting; ok && link;
             link = index->postings.at[link - 1].previous)
            ok = vec_push(out, index->postings.at[link - 1].series, st); /* there may be more now */
    vec_release(&terms);
    return ok;
}

bool series_select(const struct series_index *index, const struct selector *selector,
                   struct ids *out, struct status *st) {
    return series_select_growing(index, NULL, selector, out, st);
}

bool series_select_growing(const struct series_index *index, pthread_rwlock_t *lock,
                           const struct selector *selector, struct ids *out, struct status *st) {
    struct test *tests = mem_array(selector->len, sizeof *tests, st);
    if (!tests)
        return false;
    for (size_t i = 0; i < selector->len; i++) {
        tests[i].matcher = &selector->at[i];
        tests[i].lock = lock;
        tests[i].accepts_absent = matcher_accepts(tests[i].matcher, STR(""));
        if (!strtab_find(&index->strings, selector->at[i].name, &tests[i].name))
            tests[i].name = UINT32_MAX;
    }
    const struct test *chosen = NULL;
    bool ok = find_candidates(index, tests, selector->len, &chosen, out, st);
    for (size_t i = 0; ok && i < selector->len; i++)
        ok = &tests[i] == chosen || keep_passing(index, &tests[i], out, st);
    mem_free(tests);
    return ok;
}

void series_encode(const struct series_index *index, size_t first, struct buf *out) {
    buf_varint(out, series_count(index) - first);
    for (uint32_t id = (uint32_t)first; id < series_count(index); id++) {
        buf_varint(out, index->ends.at[id] - first_posting(index, id));
        for (uint32_t i = first_posting(index, id); i < index->ends.at[id]; i++) {
            struct label label = label_of(index, index->postings.at[i].term);
            buf_sized(out, label.name);
            buf_sized(out, label.value);
        }
    }
}

static bool malformed(struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "its series are malformed");
}

bool series_decode(struct series_index *index, size_t first, struct cursor *in, struct status *st) {
    VEC(struct label) labels = {0};
    uint32_t count = 0, len = 0;
    bool ok = (first <= series_count(index) && cursor_count(in, &count)) || malformed(st);
    for (size_t id = first; ok && count--; id++) {
        ok = (cursor_count(in, &len) || malformed(st)) && vec_resize(&labels, len, st);
        for (uint32_t i = 0; ok && i < len; i++)
            ok = (cursor_sized(in, &labels.at[i].name) && cursor_sized(in, &labels.at[i].value) &&
                  (!i || str_compare(labels.at[i - 1].name, labels.at[i].name) < 0)) ||
                 malformed(st);
        if (ok && id == series_count(index))
            ok = add_series(index, (struct labels){labels.at, len}, st);
    }
    vec_release(&labels);
    return ok;
}

size_t series_size(const struct series_index *index) {
    return vec_size(&index->ends) + vec_size(&index->postings) + vec_size(&index->terms) +
           vec_size(&index->term_keys) + hashindex_size(&index->term_keys.index) +
           vec_size(&index->last_terms) + strtab_size(&index->strings) +
           hashindex_size(&index->by_labels);
}

void series_release(struct series_index *index) {
    vec_release(&index->ends);
    vec_release(&index->postings);
    vec_release(&index->terms);
    numtab_release(&index->term_keys);
    vec_release(&index->last_terms);
    strtab_release(&index->strings);
    hashindex_release(&index->by_labels);
}
