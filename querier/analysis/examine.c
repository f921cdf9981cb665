#include "querier/analysis/examine.h"

#include <math.h>

#include "pkg/model/profile_type.h"
#include "querier/analysis/cells.h"
#include "querier/analysis/changes.h"
#include "querier/analysis/evidence.h"
#include "querier/analysis/growth.h"
#include "querier/analysis/leaks.h"
#include "querier/analysis/pooling.h"
#include "querier/engine/merge.h"

#define DRASTIC_RATIO 3
#define DRASTIC_SHARE 0.2
#define WARMING_UP (9.0 * CLOCK_MINUTE)
#define SMALLEST_BY_CLOCK 0.01
#define CLOSER_STEPS 5
#define CLOSEST_STRETCH (60.0 * CLOCK_MINUTE)
#define OVER_AFTER (12.0 * CLOCK_MINUTE) /* longer than a life that is too short to judge */

struct examiner {
    const struct reader *reader;
    struct selection selection;
    struct examination *out;
    double most_grain, total;
    bool has_waiting, is_contention, is_by_clock;

    struct roster roster;
    struct cohorts cohorts;
    struct layout layout;
    struct features features;
    struct clues clues;

    struct roster pools; /* these three, only if it is read in parts */
    struct ids pool_of;
    struct sheet pooled;
};

static void sum_up(struct examiner *e) {
    const struct roster *roster = &e->roster;
    double total = 0;
    for (const struct cell *c = roster->cells.at; c < roster->cells.at + roster->cells.len; c++) {
        /* Profiles that cover only a part of the time between them stand for all of it. */
        const struct member *member = &roster->members.at[c->member];
        double between = (double)member->interval / CLOCK_SECOND;
        bool stands_for_more = member->cell_count > 2 && c->seconds > 0;
        double factor = stands_for_more ? fmax(c->profiles * between / c->seconds, 1) : 1;
        total += c->total * (e->out->is_level ? between : factor);
        e->total += c->total;
        e->out->profiles += c->profiles;
    }
    e->out->instances = (uint32_t)roster->members.len;
    e->out->cost = total > 0 ? total / roster_seconds(roster) : 0;
}

static const char *what_is_lacking(const struct examiner *e) {
    enum { FEWEST_STEPS = 9 };
    const struct roster *roster = &e->roster;
    bool has_data[ROSTER_MOST_STEPS] = {0};
    size_t steps = 0;
    for (const struct cell *c = roster->cells.at; c < roster->cells.at + roster->cells.len; c++) {
        steps += c->profiles && !has_data[c->step];
        has_data[c->step] |= c->profiles > 0;
    }
    if ((double)roster->times.max - (double)roster->times.min < GROWTH_SHORTEST_LIFE)
        return "it has under 10 minutes of data";
    return steps < FEWEST_STEPS ? "it has profiles at fewer than 9 times" : NULL;
}

static bool choose_columns(struct examiner *e, struct status *st) {
    struct tree *tree = merge_tree(e->reader, &e->selection, TREE_BY_NAME, st);
    if (tree && tree->has_inferred) {
        struct tree *marked = tree;
        tree = tree_fold(marked, FRAME_IS_INFERRED, st);
        tree_free(marked);
    }
    bool ok = tree && layout_choose(tree, e->has_waiting, &e->layout, st) &&
              features_find(tree, &e->layout, e->most_grain, &e->features, st);
    tree_free(tree);
    return ok;
}

static bool parts_fit(const struct roster *roster, size_t parts) {
    for (size_t part = 0; part < parts; part++) {
        size_t cells = 0;
        for (size_t i = part; i < roster->members.len; i += parts)
            cells += roster->members.at[i].cell_count;
        if (cells > CELLS_MOST)
            return false;
    }
    return true;
}

static bool look_at(struct examiner *e, struct sheet *sheet, size_t part, size_t parts,
                    struct status *st) {
    double *smallest = &e->out->smallest_share;
    if (e->out->is_level)
        return leaks_find(sheet, &e->roster, &e->cohorts, &e->clues, smallest, st);
    if (parts > 1)
        sheet_pool(&e->pooled, sheet, e->pool_of.at + part, parts);
    unsigned wanted = CHANGES_OUTLIERS | (parts > 1 ? 0 : CHANGES_STEPS);
    return changes_find(sheet, &e->cohorts, wanted, &e->clues, smallest, st);
}

static bool examine_part(struct examiner *e, size_t part, size_t parts, struct status *st) {
    struct roster roster;
    struct sheet sheet = {0};
    uint64_t *sums = NULL;
    bool ok = roster_part(&e->roster, part, parts, &roster, st) &&
              (sums = cells_read(e->reader, &e->selection, &roster, &e->layout, st)) &&
              sheet_open(&sheet, &roster, &e->features, st);
    if (ok)
        sheet_fill(&sheet, sums);
    mem_free(sums);
    ok = ok && look_at(e, &sheet, part, parts, st);
    sheet_release(&sheet);
    roster_release(&roster);
    return ok;
}

/* A step of the pools may be no more than the outliers that are in them. */
static bool is_of_outliers(const struct clues *clues, const struct finding *step) {
    double cost = 0;
    for (const struct clue *c = clues->at; c < clues->at + clues->len; c++)
        if (c->finding.kind == FINDING_OUTLIER && str_equal(c->finding.function, step->function))
            cost += c->finding.cost;
    return step->kind == FINDING_REGRESSION && cost > step->cost / 2;
}

static bool find_clues(struct examiner *e, struct status *st) {
    size_t parts = e->roster.cells.len / CELLS_MOST + 1;
    while (!parts_fit(&e->roster, parts))
        parts += parts / 8 + 1;
    bool is_pooled = parts > 1 && !e->out->is_level;
    if (is_pooled && !(roster_pool(&e->roster, &e->pools, &e->pool_of, st) &&
                       sheet_open(&e->pooled, &e->pools, &e->features, st)))
        return false;
    for (size_t part = 0; part < parts && part < e->roster.members.len; part++)
        if (!examine_part(e, part, parts, st))
            return false;
    size_t kept = e->clues.len;
    if (is_pooled && !changes_find(&e->pooled, &e->cohorts, CHANGES_STEPS, &e->clues,
                                   &e->out->smallest_share, st))
        return false;
    for (size_t i = kept; i < e->clues.len; i++)
        if (!is_of_outliers(&e->clues, &e->clues.at[i].finding))
            e->clues.at[kept++] = e->clues.at[i];
    e->clues.len = kept;
    return true;
}

static int compare_clues(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    int order = COMPARE(fabs(b->cost), fabs(a->cost));
    return order ? order : COMPARE(a->since, b->since);
}

/* Waiting for locks grows with the load, and with that of other programs, in no fixed proportion.
 */
static bool is_drastic(const struct finding *finding, const struct examination *of) {
    double low = fmin(finding->before, finding->after),
           high = fmax(finding->before, finding->after);
    return finding->kind != FINDING_MOVED && high >= DRASTIC_RATIO * low &&
           fabs(finding->cost) >= DRASTIC_SHARE * of->cost;
}

/* The first minutes of data may be those of the processes, which compile and fill caches then. */
static bool is_warming_up(const struct clue *clue) {
    return clue->finding.kind == FINDING_IMPROVEMENT && clue->sides == CLUE_ALL &&
           (double)clue->then.max - (double)clue->then.min < WARMING_UP;
}

/* A profiler that samples by the clock also sees the waits for a core. A busier machine moves those
 * among the functions of all instances at once. */
static bool may_be_the_machine(const struct examiner *e, const struct clue *clue) {
    return e->is_by_clock && clue->sides == CLUE_ALL &&
           fabs(clue->finding.cost) < SMALLEST_BY_CLOCK * e->out->cost;
}

static bool file_clues(struct examiner *e, struct dossier *dossier, struct status *st) {
    enum { MOST_FINDINGS = 20 };
    size_t earlier = dossier->findings.len;
    vec_sort(e->clues.at, e->clues.len, sizeof *e->clues.at, compare_clues);
    for (size_t i = 0; i < e->clues.len && i < MOST_FINDINGS; i++) {
        struct finding finding;
        bool holds;
        if (is_warming_up(&e->clues.at[i]) || may_be_the_machine(e, &e->clues.at[i]) ||
            (e->is_contention && !is_drastic(&e->clues.at[i].finding, e->out)))
            continue;
        if (!evidence_gather(e->reader, &e->selection, &e->roster, &e->clues.at[i], &dossier->arena,
                             &finding, &holds, st))
            return false;
        double since_seen = (double)e->roster.times.max - (double)e->clues.at[i].now.max;
        if (since_seen > OVER_AFTER + 3 * (double)e->roster.width)
            finding.until = e->clues.at[i].now.max;
        if (holds && !dossier_add(dossier, earlier, finding, st))
            return false;
    }
    return true;
}

static bool run(struct examiner *e, struct dossier *dossier, struct status *st) {
    struct examination *out = e->out;
    if (!roster_take(e->reader, &e->selection, out->is_level, &e->roster, st))
        return false;
    sum_up(e);
    if (!out->cost || (out->cannot_tell = what_is_lacking(e)))
        return true;
    if (!cohorts_find(&e->roster, &e->cohorts, st) || !choose_columns(e, st) ||
        !find_clues(e, st) || !file_clues(e, dossier, st))
        return false;
    if (!out->is_level) /* it was a share of what is not waiting */
        out->smallest_share *= e->features.totals[0] / e->total;
    if (e->is_contention)
        out->smallest_share = fmax(out->smallest_share, DRASTIC_SHARE);
    if (!out->smallest_share && !dossier->findings.len)
        out->cannot_tell = out->is_level ? "no instance lived long enough"
                                         : "it has too few samples, or they scatter too much";
    return true;
}

/* The most that one sample is taken to weigh, whatever the values have in common. */
static double most_grain(struct str unit) {
    if (str_is(unit, "nanoseconds"))
        return 10 * CLOCK_MILLISECOND;
    return str_is(unit, "bytes") ? 512 * 1024 : 1;
}

/* The end of the range, if examining it alone would give shorter steps; otherwise an empty range.
 */
static struct time_range closer_range(const struct roster *roster) {
    double stretch = fmax(CLOSER_STEPS * (double)roster->width, CLOSEST_STRETCH);
    if (roster->width <= CLOCK_MINUTE || roster->width <= 2 * roster->interval ||
        2 * stretch >= (double)roster->times.max - (double)roster->times.min)
        return TIME_RANGE_EMPTY;
    return (struct time_range){roster->times.max - (int64_t)stretch, roster->times.max};
}

static bool examine_range(const struct reader *reader, const struct selection *selection,
                          const struct profile_type *type, struct examination *out,
                          struct dossier *dossier, struct time_range *closer, struct status *st) {
    struct examiner e = {reader, *selection, out, .most_grain = most_grain(type->unit)};
    e.is_contention = str_is(type->name, "block") || str_is(type->name, "mutex");
    e.is_by_clock = str_is(type->name, "wall");
    e.has_waiting = str_is(type->name, "block") || str_is(type->sample_type, "wall") ||
                    (str_is(type->name, "wall") && !str_is(type->sample_type, "cpu"));
    bool ok = run(&e, dossier, st);
    *closer = closer_range(&e.roster);
    sheet_release(&e.pooled);
    vec_release(&e.pool_of);
    roster_release(&e.pools);
    vec_release(&e.clues);
    features_release(&e.features);
    layout_release(&e.layout);
    roster_release(&e.roster);
    return ok;
}

/* Long steps hide what is new and the lives that are short, so the end is looked at again. */
static bool examine_ever_closer(const struct reader *reader, struct selection selection,
                                const struct profile_type *type, struct dossier *dossier,
                                struct status *st) {
    struct examination *whole = &dossier->examination, blank = *whole;
    struct time_range closer;
    if (!examine_range(reader, &selection, type, whole, dossier, &closer, st))
        return false;
    while (closer.min <= closer.max) {
        struct examination part = blank;
        selection.start = closer.min;
        if (!examine_range(reader, &selection, type, &part, dossier, &closer, st))
            return false;
        if (whole->cannot_tell && !part.cannot_tell) {
            whole->cannot_tell = NULL;
            whole->smallest_share = part.smallest_share;
        }
    }
    return true;
}

bool examine(const struct reader *reader, const struct selection *selection,
             struct dossier *dossier, struct status *st) {
    struct examination *out = &dossier->examination;
    struct profile_type type;
    if (!profile_type_parse(out->type, &type, st))
        return false;
    out->is_level = profile_type_is_level(&type);
    struct matcher matchers[] = {{STR(LABEL_SERVICE), out->service, MATCH_EQUAL, NULL},
                                 {STR(LABEL_PROFILE_TYPE), out->type, MATCH_EQUAL, NULL}};
    struct selector selector = {0};
    struct selection own = {&out->tenant, 1, &selector, selection->start, .end = selection->end};
    bool ok = selector_borrow(&selector, selection->selector, matchers, COUNT_OF(matchers), st) &&
              examine_ever_closer(reader, own, &type, dossier, st);
    vec_release(&selector);
    if (ok || st->code != STATUS_OUT_OF_RANGE)
        return ok;
    out->cannot_tell = "its sum overflows 64 bits; ask for a shorter range";
    out->instances += !out->instances;
    return true;
}
