/* --limits-file, between the server, the store and the write path. */
#ifndef SERVE_LIMITS_H
#define SERVE_LIMITS_H
#include "pkg/rpc/server_options.h"
#include "store/store.h"

struct serve_limits {      /* it must stay in place */
    struct quotas *quotas; /* NULL without a file */
    struct store *store;
    struct server_quotas for_server;
};

bool serve_limits_open(struct serve_limits *self, const char *path, struct status *st);

/* Gives the store the file's retention, now and whenever the server finds that it has changed.
 * `has_retention` is whether --retention was given. */
void serve_limits_attach(struct serve_limits *self, struct store *store, bool is_multi_tenant,
                         bool has_retention);

void serve_limits_close(struct serve_limits *self);
#endif
