/* Accepts the gRPC port's connections, on a thread of its own, and hands them to the core. The
 * core's own listener takes any number, and stops for good once descriptors have run out. */
#ifndef RPC_GRPC_LISTENER_H
#define RPC_GRPC_LISTENER_H
#include "pkg/rpc/address.h"
#include "pkg/rpc/grpc/core.h"
#include "pkg/rpc/server_options.h"

struct listener;

/* `core` must have been started. Puts the bound port in `address`. */
struct listener *listener_open(grpc_server *core, const struct server_limits *limits,
                               union address *address, struct status *st);

/* Stops listening; the connections stay the core's. Accepts NULL. */
void listener_close(struct listener *listener);

/* The descriptor of a call's connection, or -1. It is the core's, which may close it at any time.
 */
int listener_socket_of(grpc_call *call);

/* Who made a call; left as it is if that is no longer known. */
void listener_name_client(grpc_call *call, char text[ADDRESS_TEXT_SIZE]);
#endif
