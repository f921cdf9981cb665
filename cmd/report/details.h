/* One function's lines, callers and callees, as text for people. */
#ifndef REPORT_DETAILS_H
#define REPORT_DETAILS_H
#include "cmd/report/report.h"

/* A function that no selected sample has is STATUS_NOT_FOUND. */
bool details_write(struct report *report, struct buf *out, struct status *st);
#endif
