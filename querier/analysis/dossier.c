#include "querier/analysis/dossier.h"

#include "pkg/model/profile_type.h"

bool finding_copy(struct finding *finding, struct arena *arena, struct status *st) {
    bool ok = labels_copy(finding->labels, arena, &finding->labels, st);
    struct str *texts[4 + FINDING_MOST_CALLERS] = {&finding->function, &finding->moved_from,
                                                   &finding->selection.selector,
                                                   &finding->baseline.selector};
    for (size_t i = 0; i < finding->caller_count; i++)
        texts[4 + i] = &finding->callers[i].name;
    for (size_t i = 0; ok && i < 4 + finding->caller_count; i++)
        ok = arena_str(arena, *texts[i], texts[i], st);
    return ok;
}

/* Whether they tell of the same cause. */
static bool findings_agree(const struct finding *a, const struct finding *b) {
    return a->kind == b->kind && str_equal(a->function, b->function) &&
           (a->kind != FINDING_OUTLIER || !labels_compare(a->labels, b->labels));
}

bool dossier_add(struct dossier *dossier, size_t earlier, struct finding finding,
                 struct status *st) {
    if (!finding_copy(&finding, &dossier->arena, st))
        return false;
    for (size_t i = 0; i < earlier; i++) {
        struct finding *known = &dossier->findings.at[i];
        if (!findings_agree(known, &finding))
            continue;
        if (known->until && !finding.until)
            *known = finding;
        return true;
    }
    return vec_push(&dossier->findings, finding, st);
}

void dossier_release(struct dossier *dossier) {
    vec_release(&dossier->findings);
    arena_release(&dossier->arena);
}

int examinations_compare(const struct examination *a, const struct examination *b) {
    int order = str_compare(a->tenant, b->tenant);
    return order ? order : str_compare(a->service, b->service);
}

/* Whether two types measure one thing, as bytes and objects do, or CPU time and samples. */
static bool are_twins(const struct examination *a, const struct examination *b) {
    struct str name, other, rest;
    (void)str_cut(a->type, ':', &name, &rest);
    (void)str_cut(b->type, ':', &other, &rest);
    return a->is_level == b->is_level && str_equal(name, other);
}

static bool counts(const struct examination *examination) {
    struct profile_type type;
    struct status ignored;
    return profile_type_parse(examination->type, &type, &ignored) && str_is(type.unit, "count");
}

static bool has_same(const struct dossier *dossier, const struct finding *finding) {
    for (const struct finding *f = dossier->findings.at;
         f < dossier->findings.at + dossier->findings.len; f++)
        if (findings_agree(f, finding))
            return true;
    return false;
}

void dossiers_drop_repeats(struct dossier *all, size_t count, size_t index) {
    struct dossier *own = &all[index];
    size_t first = index;
    while (first && are_twins(&all[first - 1].examination, &own->examination) &&
           !examinations_compare(&all[first - 1].examination, &own->examination))
        first--;
    for (size_t i = first; own->findings.len && i < count; i++) {
        const struct examination *other = &all[i].examination;
        if (examinations_compare(other, &own->examination))
            break;
        int order = COMPARE(counts(other), counts(&own->examination));
        if (!are_twins(other, &own->examination) || order > 0 || (!order && i >= index))
            continue;
        size_t kept = 0;
        for (size_t j = 0; j < own->findings.len; j++)
            if (!has_same(&all[i], &own->findings.at[j]))
                own->findings.at[kept++] = own->findings.at[j];
        own->findings.len = kept;
    }
}
