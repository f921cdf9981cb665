/* What `fornax admin import` tells its user. */
#ifndef CMD_ADMIN_IMPORT_REPORT_H
#define CMD_ADMIN_IMPORT_REPORT_H
#include "cmd/admin/job.h"
#include "ingest/import/plan.h"
#include "ingest/import/terms.h"

/* Notes what the retention of the store, or of a tenant, will do to those rows. */
void import_warn_of_age(struct admin *admin, const struct import_plan *plan);

/* Prints the totals, and then fails unless the store has all of them. */
bool import_report(struct admin *admin, const struct import_outcome *outcome, struct status *st);
#endif
