/* The findings of one service and type, in which each cause is kept once. */
#ifndef ANALYSIS_DOSSIER_H
#define ANALYSIS_DOSSIER_H
#include "pkg/base/vec.h"
#include "querier/analysis/finding.h"

struct dossier { /* {0} may be released */
    struct examination examination;
    VEC(struct finding) findings;
    struct arena arena; /* of their strings */
};

/* It adds a copy, unless one of the first `earlier`, from a longer range, has the same cause. */
bool dossier_add(struct dossier *dossier, size_t earlier, struct finding finding,
                 struct status *st);
void dossier_release(struct dossier *dossier);

/* Takes out of one dossier what another type of the same profiles shows too. A count gives way, and
 * otherwise the later type. They are sorted by service, and then by type. */
void dossiers_drop_repeats(struct dossier *all, size_t count, size_t index);

int examinations_compare(const struct examination *a, const struct examination *b); /* by service */

/* Moves its strings into the arena, but for those of its examination. */
bool finding_copy(struct finding *finding, struct arena *arena, struct status *st);
#endif
