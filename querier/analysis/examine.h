/* The findings of one service and type.
 *
 * The steps, each of which has a header of its own:
 *
 *   1. roster.h    lists the instances, and gives each a cell for every step of time in its life.
 *   2. cohorts.h   finds the labels, such as a version, that divide them into older and newer.
 *   3. layout.h    chooses a few hundred sums, the columns, from the service's whole tree.
 *   4. features.h  says which columns make up a function's cost, and what to compare that with.
 *   5. cells.h     scans the samples once more, and sums every cell by column, into a sheet.h.
 *   6. changes.h   or for a level leaks.h, runs the statistics on the sheet, and gives clues.
 *   7. evidence.h  checks each clue against the whole trees, and makes it a finding.
 *
 * A service with too many cells is read in parts (pooling.h). Outliers are then looked for within
 * each part, and changes over time in one sheet whose instances are added up into a few pools. */
#ifndef ANALYSIS_EXAMINE_H
#define ANALYSIS_EXAMINE_H
#include "querier/analysis/dossier.h"
#include "querier/engine/read.h"

/* The dossier's examination names the tenant, the service and the type, within the selection. */
bool examine(const struct reader *reader, const struct selection *selection,
             struct dossier *dossier, struct status *st);
#endif
