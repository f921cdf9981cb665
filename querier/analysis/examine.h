/* The findings of one service and type.
 *
 * Its whole tree chooses the columns. One more scan sums each cell by those, and the statistics
 * work on that sheet. A service with too many cells is read in parts: instances are compared within
 * their part, and steps are looked for in a sheet of pooled instances. */
#ifndef ANALYSIS_EXAMINE_H
#define ANALYSIS_EXAMINE_H
#include "querier/analysis/finding.h"
#include "querier/engine/read.h"

struct dossier { /* {0} may be released */
    struct examination examination;
    VEC(struct finding) findings;
    struct arena arena; /* of their strings */
};

/* The dossier's examination names the tenant, the service and the type, within the selection. */
bool examine(const struct reader *reader, const struct selection *selection,
             struct dossier *dossier, struct status *st);
void dossier_release(struct dossier *dossier);

/* Whether they tell of the same cause. */
bool findings_agree(const struct finding *a, const struct finding *b);

/* A copy whose strings are in the arena, but for those of its examination. */
bool finding_copy(struct finding *finding, struct arena *arena, struct status *st);
#endif
