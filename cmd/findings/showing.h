/* The command and the link that show a finding. Neither repeats a secret. */
#ifndef FINDINGS_SHOWING_H
#define FINDINGS_SHOWING_H
#include "api/querier/v1/querier.pb-c.h"
#include "pkg/rpc/client.h"

/* What was asked, and of whom. */
struct inquiry {
    const struct client_options *client;
    int64_t start, end; /* Unix milliseconds */
};

/* Here and below, the finding must have both its sides.
 *
 * A `fornax diff` that a shell takes as it is, and that cannot steer a terminal. */
void showing_write_command(const struct inquiry *inquiry, const Querier__V1__Finding *finding,
                           struct buf *out);

/* The same link as ui/page/fleet/links.js makes. */
bool showing_write_link(const struct inquiry *inquiry, const Querier__V1__Finding *finding,
                        struct buf *out, struct status *st);
#endif
