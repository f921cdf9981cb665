/* The findings of one service and type.
 *
 * Its whole tree chooses the columns. One more scan sums each cell by those, and the statistics
 * work on that sheet. A service with too many cells is read in parts: instances are compared within
 * their part, and steps are looked for in a sheet of pooled instances. */
#ifndef ANALYSIS_EXAMINE_H
#define ANALYSIS_EXAMINE_H
#include "querier/analysis/dossier.h"
#include "querier/engine/read.h"

/* The dossier's examination names the tenant, the service and the type, within the selection. */
bool examine(const struct reader *reader, const struct selection *selection,
             struct dossier *dossier, struct status *st);
#endif
