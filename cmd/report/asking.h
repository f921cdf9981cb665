/* The methods that only fornax has, or only fornax answers exactly, as plain structs. They borrow
 * from the report. */
#ifndef REPORT_ASKING_H
#define REPORT_ASKING_H
#include "cmd/report/report.h"
#include "cmd/report/server.h"

/* Whether all of the report is of one type on a fornax server, as the others need. */
bool asking_is_possible(const struct report *report);

/* As in struct output_source. */
bool ask_functions(void *arg, int64_t limit, struct function_table *out, struct status *st);
bool ask_callgraph(void *arg, struct callgraph *out, struct status *st);
bool ask_flamegraph(void *arg, struct flamegraph *out, struct status *st);

bool ask_divisors(struct report *report, struct divisors *out, struct status *st);

/* *total is that of the whole selection. */
bool ask_details(struct report *report, struct function_details *out, int64_t *total,
                 struct status *st);
#endif
