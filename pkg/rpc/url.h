/* Query strings. */
#ifndef RPC_URL_H
#define RPC_URL_H
#include "pkg/rpc/rpc.h"

/* Splits and decodes a query string, into `arena`. Each name and value has a NUL after it. A % that
 * begins no escape stands for itself. */
bool url_read_query(struct str query, struct arena *arena, const struct rpc_header **parameters,
                    size_t *count, struct status *st);
#endif
