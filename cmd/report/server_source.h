/* A selection on a server as a source. A snapshot fetches the uncut pprof, which fornax and
 * Pyroscope both give, and is one slice. So whatever the engine makes of it is exact. */
#ifndef REPORT_SERVER_SOURCE_H
#define REPORT_SERVER_SOURCE_H
#include "cmd/report/server.h"

struct server_source {
    struct source source;
    struct server_side *server;
    const struct view_options *view; /* for fornax to apply; may be NULL */
};

/* It borrows both, and needs no release. Taking a snapshot sets the side's period. */
void server_source_init(struct server_source *source, struct server_side *server,
                        const struct view_options *view);
#endif
