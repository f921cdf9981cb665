/* What only a server has: values over time, and labels. */
#ifndef REPORT_LISTINGS_H
#define REPORT_LISTINGS_H
#include "cmd/report/report.h"
#include "cmd/report/server.h"

/* A heading; then the time, the raw value and the group of each point, separated by tabs. */
bool listings_write_series(struct report *report, struct buf *out, struct status *st);

/* Each series, of the source's type if it has one, as a selector whose name is the type's ID. */
bool listings_write_labels(struct report *report, struct buf *out, struct status *st);

/* A group's labels, as a selector. */
void listings_write_label_set(Types__V1__LabelPair *const *labels, size_t count, struct buf *out);
#endif
