/* What only a server has: values over time, and labels. */
#ifndef REPORT_LISTINGS_H
#define REPORT_LISTINGS_H
#include "cmd/report/server.h"
#include "cmd/report/settings.h"

/* Both set *is_empty once they have the server's answer. */

/* A heading; then the time, the raw value and the group of each point, separated by tabs. */
bool listings_write_series(struct server_side *server, const struct report_settings *settings,
                           struct buf *out, bool *is_empty, struct status *st);

/* Each series, of the side's type if it has one, as a selector whose name is the type's ID. */
bool listings_write_labels(struct server_side *server, struct buf *out, bool *is_empty,
                           struct status *st);

/* A group's labels, as a selector. */
void listings_write_label_set(Types__V1__LabelPair *const *labels, size_t count, struct buf *out);
#endif
