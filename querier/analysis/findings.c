#include "querier/analysis/findings.h"

#include <math.h>

#include "pkg/base/size.h"
#include "querier/analysis/examine.h"
#include "querier/engine/label_sets.h"

enum { MOST_EXAMINATIONS = 100000, MEMORY_OF_A_LANE = 256 << 20 };

struct survey {
    const struct reader *reader;
    const struct selection *selection;
    struct arena *arena; /* only for the caller's thread */
    struct str tenant;   /* whose series are being listed */
    struct label_sets seen;
    VEC(struct dossier) dossiers;
};

static bool note_series(void *arg, struct labels labels, struct status *st) {
    struct survey *s = arg;
    struct label names[] = {{STR(""), s->tenant},
                            {STR(""), labels_get(labels, STR(LABEL_SERVICE))},
                            {STR(""), labels_get(labels, STR(LABEL_PROFILE_TYPE))}};
    uint32_t id;
    if (!label_sets_add(&s->seen, (struct labels){names, COUNT_OF(names)}, &id, st))
        return false;
    if (id < s->dossiers.len)
        return true;
    if (id >= MOST_EXAMINATIONS)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "the services and types are over the limit of %d: select fewer",
                           MOST_EXAMINATIONS);
    struct dossier dossier = {0};
    return arena_str(s->arena, names[0].value, &dossier.examination.tenant, st) &&
           arena_str(s->arena, names[1].value, &dossier.examination.service, st) &&
           arena_str(s->arena, names[2].value, &dossier.examination.type, st) &&
           vec_push(&s->dossiers, dossier, st);
}

static bool list_dossiers(struct survey *s, struct status *st) {
    const struct str names[] = {STR(LABEL_PROFILE_TYPE), STR(LABEL_SERVICE)};
    struct omissions omissions = {true, names, .name_count = COUNT_OF(names)};
    struct selection selection = *s->selection;
    selection.tenants = &s->tenant;
    selection.tenant_count = 1;
    for (size_t i = 0; i < s->selection->tenant_count; i++) {
        s->tenant = s->selection->tenants[i];
        if (!read_series_omitting(s->reader, &selection, omissions,
                                  (struct series_visitor){note_series, s}, st))
            return false;
    }
    return true;
}

/* The types of one service share their slices, and so follow each other through the cache. */
static int compare_for_reading(const void *left, const void *right) {
    const struct examination *a = left, *b = right;
    int order = examinations_compare(a, b);
    return order ? order : str_compare(a->type, b->type);
}

static int compare_examinations(const void *left, const void *right) {
    const struct examination *a = left, *b = right;
    int order = str_compare(a->type, b->type);
    if (!order)
        order = COMPARE(b->cost, a->cost);
    return order ? order : examinations_compare(a, b);
}

static int compare_findings(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    int order = str_compare(a->of.type, b->of.type);
    if (!order) /* moves come last */
        order = COMPARE(a->kind == FINDING_MOVED, b->kind == FINDING_MOVED);
    if (!order)
        order = COMPARE(a->kind == FINDING_IMPROVEMENT, b->kind == FINDING_IMPROVEMENT);
    if (!order)
        order = COMPARE(a->until != 0, b->until != 0);
    if (!order)
        order = COMPARE(fabs(b->cost), fabs(a->cost));
    if (!order)
        order = examinations_compare(&a->of, &b->of);
    if (!order)
        order = str_compare(a->function, b->function);
    return order ? order : labels_compare(a->labels, b->labels);
}

static bool examine_one(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    const struct survey *s = arg;
    return cancel_check(s->reader->cancel, st) &&
           examine(s->reader, s->selection, &s->dossiers.at[i], st);
}

static bool examine_all(struct survey *s, struct status *st) {
    struct cache_pins pins = {0};
    size_t lanes = mem_limit() ? size_max(mem_limit() / MEMORY_OF_A_LANE, 2) : SIZE_MAX;
    struct pool *pool = s->reader->querier->pool;
    unsigned needs = NEED_POINTS | NEED_SAMPLES | NEED_SYMBOLS;
    vec_sort(s->dossiers.at, s->dossiers.len, sizeof *s->dossiers.at, compare_for_reading);
    bool is_short = (double)s->selection->end - (double)s->selection->start <= 8 * CLOCK_HOUR;
    bool ok =
        (s->dossiers.len < 2 || read_ahead(s->reader, s->selection,
                                           is_short ? needs : NEED_POINTS | NEED_SUM | NEED_SYMBOLS,
                                           TREE_BY_NAME, &pins, st)) &&
        pool_for_lanes(pool, (unsigned)size_min(lanes, pool_cores(pool)), s->dossiers.len,
                       examine_one, s, st);
    cache_pins_release(&pins);
    return ok;
}

static bool collect(struct survey *s, int64_t limit, struct findings *out, struct status *st) {
    for (size_t i = 0; i < s->dossiers.len; i++) {
        if (s->dossiers.at[i].findings.len)
            dossiers_drop_repeats(s->dossiers.at, s->dossiers.len, i);
        out->matched += s->dossiers.at[i].findings.len;
    }
    out->examined = arena_array(s->arena, s->dossiers.len, sizeof *out->examined, st);
    out->at = out->examined ? arena_array(s->arena, out->matched, sizeof *out->at, st) : NULL;
    if (!out->at)
        return false;
    size_t count = 0;
    for (const struct dossier *r = s->dossiers.at; r < s->dossiers.at + s->dossiers.len; r++) {
        if (r->examination.instances)
            out->examined[out->examined_count++] = r->examination;
        for (size_t i = 0; i < r->findings.len; i++) {
            out->at[count] = r->findings.at[i];
            out->at[count++].of = r->examination;
        }
    }
    vec_sort(out->examined, out->examined_count, sizeof *out->examined, compare_examinations);
    vec_sort(out->at, count, sizeof *out->at, compare_findings);
    struct str type = {0};
    int64_t of_type = 0;
    for (size_t i = 0; i < count; i++) {
        of_type = str_equal(type, out->at[i].of.type) ? of_type + 1 : 1;
        type = out->at[i].of.type;
        if (limit > 0 && of_type > limit)
            continue;
        out->at[out->len] = out->at[i];
        if (!finding_copy(&out->at[out->len++], s->arena, st))
            return false;
    }
    return true;
}

bool findings_make(const struct reader *reader, const struct selection *selection, int64_t limit,
                   struct arena *arena, struct findings *out, struct status *st) {
    struct survey s = {reader, selection, .arena = arena};
    *out = (struct findings){0};
    bool ok = list_dossiers(&s, st) && examine_all(&s, st) && collect(&s, limit, out, st);
    for (size_t i = 0; i < s.dossiers.len; i++)
        dossier_release(&s.dossiers.at[i]);
    vec_release(&s.dossiers);
    label_sets_release(&s.seen);
    return ok;
}
