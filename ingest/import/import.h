/* Copies Pyroscope's bucket into a store, tenant by tenant and day by day.
 *
 * Nothing records how far it came. It looks at which rows the store has, as ledger.h tells, and
 * writes the others. So it may be stopped at any moment, and run again. For one thread. */
#ifndef IMPORT_IMPORT_H
#define IMPORT_IMPORT_H
#include "ingest/import/plan.h"
#include "ingest/import/terms.h"

struct import;

/* Finds what there is to import. It fails if the bucket, or a tenant that is named, has nothing. */
struct import *import_open(const struct import_options *options, struct status *st);
void import_close(struct import *import); /* accepts NULL */

/* Its days have the selected rows. */
const struct import_plan *import_plan_of(const struct import *import);

/* Copies, seals and merges, and then compares the two sides. The store must seal in the background.
 * Damage in the source, and rows that are missing in the end, are no failure but in the outcome. */
bool import_run(struct import *import, struct store *store, struct import_outcome *out,
                struct status *st);
#endif
