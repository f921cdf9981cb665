/* From a clue to a finding: the labels that name it, the comparison that shows it, and from that
 * comparison's whole trees its callers and its exact values. */
#ifndef ANALYSIS_EVIDENCE_H
#define ANALYSIS_EVIDENCE_H
#include "querier/analysis/clue.h"

/* The selection and the roster are of the clue's whole service. What the finding adds to the clue's
 * lives in the arena. *holds is false if the whole trees do not bear the clue out. */
bool evidence_gather(const struct reader *reader, const struct selection *selection,
                     const struct roster *roster, const struct clue *clue, struct arena *arena,
                     struct finding *out, bool *holds, struct status *st);
#endif
