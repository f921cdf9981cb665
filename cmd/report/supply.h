/* A report's sources, as the formats take them. The argument of each function is the report. */
#ifndef REPORT_SUPPLY_H
#define REPORT_SUPPLY_H
#include "cmd/report/report.h"

/* fornax is asked for tables and graphs as they are, which spares sending the whole tree. For files
 * and for Pyroscope they are built here, by the same code. */
struct output_source supply_for(const struct report *report);

/* The view of the sum, joined with the baseline if there is one. The caller owns it. */
struct tree *supply_tree(struct report *report, enum tree_detail detail, struct status *st);
#endif
