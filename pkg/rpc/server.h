/* Serves a router on the HTTP port and the gRPC port, each on a thread of its own. It adds /ready,
 * /metrics, health and reflection. */
#ifndef RPC_SERVER_H
#define RPC_SERVER_H
#include "pkg/rpc/server_options.h"

struct server;

/* On success both ports are listening. It raises the soft limit on open files to the hard one. */
struct server *server_start(const struct server_options *options, struct status *st);

/* What was bound, such as "127.0.0.1:4040"; NULL for a closed port. */
const char *server_http_address(const struct server *server);
const char *server_grpc_address(const struct server *server);

/* Turns unready and goes on serving for `delay`, so that load balancers notice. Then it takes no
 * new calls, and waits up to `bound` for the others to be answered. False if some are left. */
bool server_drain(struct server *server, int64_t delay, int64_t bound);

/* Cancels the calls that are left, waits for their handlers to return, and frees the server.
 * Accepts NULL. */
void server_stop(struct server *server);
#endif
