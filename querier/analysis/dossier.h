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

/* Adds a copy of the finding. The first `earlier` findings are from a longer range, and if one of
 * them has the same cause it stays instead, unless it is over and the new one is not. */
bool dossier_add(struct dossier *dossier, size_t earlier, struct finding finding,
                 struct status *st);
void dossier_release(struct dossier *dossier);

/* Takes out of all[index] the findings that another type of the same profiles has too. Of two such
 * types, a count loses them to one with a unit, and otherwise the later to the earlier. The
 * dossiers are sorted by service, and then by type. */
void dossiers_drop_repeats(struct dossier *all, size_t count, size_t index);

int examinations_compare(const struct examination *a, const struct examination *b); /* by service */

/* Moves its strings into the arena, but for those of its examination. */
bool finding_copy(struct finding *finding, struct arena *arena, struct status *st);
#endif
