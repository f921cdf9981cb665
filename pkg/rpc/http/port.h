/* The HTTP port: one thread that runs a libuv loop, and does all I/O of its connections. */
#ifndef RPC_HTTP_PORT_H
#define RPC_HTTP_PORT_H
#include "pkg/rpc/address.h"
#include "pkg/rpc/dispatch/server_state.h"

struct http_port;

/* Puts the bound port in `address`. */
struct http_port *http_port_open(struct server_state *server, union address *address,
                                 struct status *st);

/* These two come after the server's phase has changed. The first may be repeated, and says
 * whether every reply has been sent. The second waits for the port's calls, and accepts NULL. */
bool http_port_drain(struct http_port *port);
void http_port_close(struct http_port *port);
#endif
