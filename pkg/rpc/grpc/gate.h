/* Accepts the gRPC port's connections, on a thread of its own, and hands them to the core. The
 * core's own listener takes any number, and stops for good once descriptors have run out. */
#ifndef RPC_GRPC_GATE_H
#define RPC_GRPC_GATE_H
#include "pkg/rpc/address.h"
#include "pkg/rpc/grpc/core.h"
#include "pkg/rpc/server.h"

struct gate;

/* `server` must have been started. Puts the bound port in `address`. */
struct gate *gate_open(grpc_server *server, const struct server_limits *limits,
                       union address *address, struct status *st);

/* Stops listening; the connections stay the core's. Accepts NULL. */
void gate_close(struct gate *gate);

/* Who made a call; left as it is if that is no longer known. */
void gate_name_client(grpc_call *call, char text[ADDRESS_TEXT_SIZE]);
#endif
