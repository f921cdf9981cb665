/* The gRPC port: one thread that moves calls between the gRPC C core and the scheduler. */
#ifndef RPC_GRPC_PORT_H
#define RPC_GRPC_PORT_H
#include "pkg/rpc/address.h"
#include "pkg/rpc/dispatch/server_state.h"

struct grpc_port;

/* Puts the bound port in `address`. */
struct grpc_port *grpc_port_open(struct server_state *server, union address *address,
                                 struct status *st);

/* Takes no more calls. It may be repeated, and says whether all calls have ended. */
bool grpc_port_drain(struct grpc_port *port);

/* Cancels the calls and waits until the scheduler has no job left. Accepts NULL. */
void grpc_port_close(struct grpc_port *port);
#endif
