/* --limits-file, between the server, the store and the write path. */
#ifndef SERVE_LIMITS_H
#define SERVE_LIMITS_H
#include "pkg/rpc/server_options.h"
#include "store/store.h"

struct limits_side {       /* it must stay in place */
    struct quotas *quotas; /* NULL without a file */
    struct store *store;
    struct server_quotas for_server;
};

bool limits_side_open(struct limits_side *side, const char *path, struct status *st);

/* Gives the store the file's retention, now and whenever the server finds that it has changed.
 * `has_retention` is whether --retention was given. */
void limits_side_attach(struct limits_side *side, struct store *store, bool is_multi_tenant,
                        bool has_retention);

void limits_side_close(struct limits_side *side);
#endif
