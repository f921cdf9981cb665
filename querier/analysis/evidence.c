#include "querier/analysis/evidence.h"

#include <math.h>

#include "querier/analysis/contrast.h"
#include "querier/engine/merge.h"

#define SMALLEST_CALLER 0.05

static size_t members_with(const struct roster *roster, struct label label) {
    size_t count = 0;
    for (size_t i = 0; i < roster->members.len; i++)
        count += str_equal(labels_get(roster->members.at[i].labels, label.name), label.value);
    return count;
}

static bool names_an_instance(struct str name) {
    return strcasestr(name.ptr, "pod") || strcasestr(name.ptr, "instance") ||
           strcasestr(name.ptr, "host");
}

/* The labels that tell the instance from the others: those that it alone has, or else all that not
 * everyone has, the rarest first. The hidden session counts only where no other label can. */
static size_t tell_apart(const struct roster *roster, struct labels instance, struct label *out) {
    size_t count = 0, fewest = roster->members.len;
    for (size_t i = 0; i < instance.len; i++) {
        struct label label = instance.at[i];
        size_t sharing = members_with(roster, label);
        bool tells =
            sharing < roster->members.len || (sharing == 1 && names_an_instance(label.name));
        if (!label_is_of_instance(label.name) || !tells || (count && fewest == 1 && sharing > 1))
            continue;
        count = sharing == 1 && fewest > 1 ? 0 : count;
        out[count++] = label;
        if (sharing < fewest || (sharing == fewest && names_an_instance(label.name) &&
                                 !names_an_instance(out[0].name))) {
            fewest = sharing;
            out[count - 1] = out[0];
            out[0] = label;
        }
    }
    struct label session = {STR(LABEL_SESSION), labels_get(instance, STR(LABEL_SESSION))};
    if (session.value.len && members_with(roster, session) < fewest) {
        out[count++] = out[0];
        out[0] = session;
    }
    return count;
}

struct compared_side { /* one side of the comparison */
    struct selector selector;
    struct strtab callers;
    VEC(double) values; /* of the function, by caller */
    double value, whole;
};

static bool add_matcher(struct compared_side *side, struct label label, enum match_op op,
                        struct status *st) {
    return vec_push(&side->selector, ((struct matcher){label.name, label.value, op, NULL}), st);
}

/* `names` are the labels that tell the clue's instance apart. */
static bool narrow(const struct roster *roster, const struct clue *clue, struct labels names,
                   struct compared_side sides[2], struct status *st) {
    if (clue->sides == CLUE_COHORT) {
        struct label label = clue->cohort->label, previous = {label.name, clue->cohort->previous};
        return add_matcher(&sides[NEW], label, MATCH_EQUAL, st) &&
               add_matcher(&sides[OLD], previous, MATCH_EQUAL, st);
    }
    if (clue->sides == CLUE_ALL || !names.len)
        return true;
    size_t count = members_with(roster, names.at[0]) == 1 ? 1 : names.len;
    for (size_t i = 0; i < count; i++)
        if (!add_matcher(&sides[NEW], names.at[i], MATCH_EQUAL, st) ||
            (clue->sides == CLUE_INSTANCE &&
             !add_matcher(&sides[OLD], names.at[i], MATCH_EQUAL, st)))
            return false;
    return clue->sides == CLUE_INSTANCE ||
           add_matcher(&sides[OLD], names.at[0], MATCH_NOT_EQUAL, st);
}

/* The type is not written, nor what every query adds; nor is any other matcher on a label that
 * one asks for outright. */
static bool write_selector(const struct selector *selector, struct arena *arena, struct str *out,
                           struct status *st) {
    struct selector shown = {0};
    struct buf text = {0};
    bool ok = true;
    for (const struct matcher *m = selector->at; ok && m < selector->at + selector->len; m++) {
        bool is_implied = str_is(m->name, LABEL_PROFILE_TYPE) ||
                          (str_is(m->name, LABEL_SAMPLED) && m->op == MATCH_NOT_EQUAL);
        const struct str *named = selector_named(selector, m->name);
        is_implied |= named && named != &m->value;
        ok = is_implied || vec_push(&shown, *m, st);
    }
    selector_write(&shown, &text);
    ok = ok && buf_ok(&text, st) && arena_str(arena, buf_view(&text), out, st);
    vec_release(&shown);
    buf_release(&text);
    return ok;
}

static bool add_use(struct compared_side *side, struct str caller, double value,
                    struct status *st) {
    uint32_t id;
    if (!strtab_intern(&side->callers, caller, &id, st) ||
        !vec_resize(&side->values, side->callers.len, st))
        return false;
    side->values.at[id] += value;
    side->value += value;
    return true;
}

/* A self goes to the nearest caller that is not the function, and a total to that of its outermost
 * call. `through` is that caller's node for the nodes that count, plus 1. */
static bool count_uses(const struct tree *tree, const struct finding *finding, uint32_t *through,
                       struct compared_side *side, struct status *st) {
    uint32_t *is_it = through + tree->count;
    for (uint32_t i = 0; i < tree->frame_count; i++)
        is_it[i] = str_equal(tree->frames[i].name, finding->function);
    for (uint32_t i = 1; i < tree->count; i++) {
        uint32_t parent = tree->parent[i];
        if (through[parent] && (finding->with_callees || is_it[tree->frame[i]]))
            through[i] = through[parent];
        else if (is_it[tree->frame[i]])
            through[i] = parent + 1;
        if (!through[i] || !tree->self[i])
            continue;
        uint32_t caller = through[i] - 1;
        if (!add_use(side, caller ? tree->frames[tree->frame[caller]].name : STR(""),
                     (double)tree->self[i], st))
            return false;
    }
    return true;
}

static struct selection narrowed(struct selection selection, const struct selector *selector,
                                 const struct finding_side *times) {
    selection.selector = selector;
    selection.start = times->start * CLOCK_MILLISECOND;
    selection.end = times->end * CLOCK_MILLISECOND;
    return selection;
}

static bool read_side(const struct reader *reader, struct selection selection,
                      const struct finding *finding, const struct finding_side *times,
                      struct compared_side *side, struct status *st) {
    selection = narrowed(selection, &side->selector, times);
    struct tree *tree = merge_sparse_tree(reader, &selection, TREE_BY_NAME, st);
    if (!tree)
        return false;
    side->whole = (double)tree->total;
    uint32_t *through = mem_array((size_t)tree->count + tree->frame_count, sizeof *through, st);
    bool ok = through && count_uses(tree, finding, through, side, st);
    mem_free(through);
    tree_free(tree);
    return ok;
}

/* Replaces a total's figures by exact ones. The sheet had only its heavy paths, so the cost may
 * just have moved to lighter ones: then this gives false. */
static bool make_exact(const struct clue *clue, const struct compared_side sides[2],
                       struct finding *out) {
    if (!out->with_callees || out->kind == FINDING_LEAK || !sides[OLD].whole || !sides[NEW].whole)
        return true;
    double rates[2], excess = out->after - out->before;
    for (int side = OLD; side <= NEW; side++)
        rates[side] = sides[side].value / sides[side].whole * clue->wholes[side];
    double exact = rates[NEW] - rates[OLD] * clue->references[NEW] / clue->references[OLD];
    out->after = rates[NEW];
    out->before = fmax(out->after - excess, 0);
    return exact / excess > 0.5;
}

struct effort {
    wide value, time;
};

static bool add_effort(void *arg, struct labels labels, const struct point *points, size_t count,
                       struct status *st) {
    (void)st;
    struct effort *effort = arg;
    bool is_own = !labels_get(labels, STR(LABEL_SAMPLE_LABELS)).len;
    for (size_t i = 0; i < count; i++) {
        effort->value += points[i].value;
        effort->time += is_own ? points[i].duration : 0;
    }
    return true;
}

/* The CPU time in a second of the same instance at that side's times; 0 if it sent none. */
static bool read_load(const struct reader *reader, struct selection selection,
                      const struct selector *of_level, const struct finding_side *times,
                      double *out, struct status *st) {
    static const char cpu[] = "process_cpu:cpu:nanoseconds:cpu:nanoseconds";
    struct selector selector = {0};
    struct effort effort = {0};
    bool ok = true;
    for (const struct matcher *m = of_level->at; ok && m < of_level->at + of_level->len; m++)
        ok = str_has_prefix(m->name, STR("__")) || vec_push(&selector, *m, st);
    struct matcher type = {STR(LABEL_PROFILE_TYPE), str_from(cpu), MATCH_EQUAL, NULL};
    selection = narrowed(selection, &selector, times);
    struct point_visitor visitor = {.visit = add_effort, .arg = &effort, .with_zeros = true};
    ok = ok && vec_push(&selector, type, st) && read_points(reader, &selection, NULL, visitor, st);
    *out = effort.time ? (double)effort.value / (double)effort.time : 0;
    vec_release(&selector);
    return ok;
}

/* Goroutines and buffers for each connection grow through a morning, and so does the CPU time. */
static bool check_load(const struct reader *reader, const struct selection *selection,
                       const struct selector *instance, const struct finding *leak, bool *holds,
                       struct status *st) {
    double then, now;
    if (!read_load(reader, *selection, instance, &leak->baseline, &then, st) ||
        !read_load(reader, *selection, instance, &leak->selection, &now, st))
        return false;
    *holds = !then || (now - then) * leak->before < 0.5 * (leak->after - leak->before) * then;
    return true;
}

static double part_of(const struct compared_side *side, struct str caller) {
    uint32_t id;
    return strtab_find(&side->callers, caller, &id) ? side->values.at[id] / side->value : 0;
}

static bool find_callers(const struct compared_side sides[2], struct arena *arena,
                         struct finding *out, struct status *st) {
    const struct strtab *names = &sides[out->after > out->before ? NEW : OLD].callers;
    double sum = 0;
    for (size_t i = 0; i < names->len; i++) {
        struct finding_caller caller = {names->at[i], 0};
        caller.share = (part_of(&sides[NEW], caller.name) * out->after -
                        part_of(&sides[OLD], caller.name) * out->before) /
                       (out->after - out->before);
        sum += fmax(caller.share, 0);
        for (size_t j = 0; caller.name.len && caller.share > 0 && j < FINDING_MOST_CALLERS; j++) {
            struct finding_caller other = out->callers[j];
            if (caller.share > other.share) {
                out->callers[j] = caller;
                caller = other;
            }
        }
    }
    for (struct finding_caller *c = out->callers; c < out->callers + FINDING_MOST_CALLERS; c++) {
        if (!(c->share > SMALLEST_CALLER * sum))
            break;
        c->share /= sum;
        out->caller_count++;
        if (!arena_str(arena, c->name, &c->name, st))
            return false;
    }
    return true;
}

static void set_labels(const struct clue *clue, struct label *names, size_t count,
                       struct finding *out) {
    size_t kept = 0;
    for (size_t i = 0; clue->is_alone && i < count; i++)
        names[kept++] = names[i];
    if (clue->cohort && !labels_get((struct labels){names, kept}, clue->cohort->label.name).len)
        names[kept++] = clue->cohort->label;
    labels_sort(names, kept);
    out->labels = (struct labels){names, kept};
}

/* In whole milliseconds, within the selection's. */
static struct finding_side side_times(const struct selection *selection, struct time_range times) {
    int64_t end = times.max < selection->end - CLOCK_MILLISECOND ? times.max + CLOCK_MILLISECOND - 1
                                                                 : selection->end;
    return (struct finding_side){.start = times.min / CLOCK_MILLISECOND,
                                 .end = (end < times.min ? times.min : end) / CLOCK_MILLISECOND};
}

bool evidence_gather(const struct reader *reader, const struct selection *selection,
                     const struct roster *roster, const struct clue *clue, struct arena *arena,
                     struct finding *out, bool *holds, struct status *st) {
    *out = clue->finding;
    struct label *names = arena_array(arena, clue->instance.len + 2, sizeof *names, st);
    if (!names)
        return false;
    size_t count = tell_apart(roster, clue->instance, names);
    struct compared_side sides[2] = {0};
    struct finding_side *shown[2] = {[OLD] = &out->baseline, [NEW] = &out->selection};
    out->baseline = side_times(selection, clue->then);
    out->selection = side_times(selection, clue->now);
    bool ok = selector_borrow(&sides[OLD].selector, selection->selector, NULL, 0, st) &&
              selector_borrow(&sides[NEW].selector, selection->selector, NULL, 0, st) &&
              narrow(roster, clue, (struct labels){names, count}, sides, st);
    for (int side = OLD; ok && side <= NEW; side++)
        ok = write_selector(&sides[side].selector, arena, &shown[side]->selector, st) &&
             read_side(reader, *selection, out, shown[side], &sides[side], st);
    set_labels(clue, names, count, out);
    *holds = ok && make_exact(clue, sides, out);
    if (ok && clue->may_follow_load)
        ok = check_load(reader, selection, &sides[NEW].selector, out, holds, st);
    ok = ok && find_callers(sides, arena, out, st);
    for (int side = OLD; side <= NEW; side++) {
        vec_release(&sides[side].selector);
        strtab_release(&sides[side].callers);
        vec_release(&sides[side].values);
    }
    return ok;
}
