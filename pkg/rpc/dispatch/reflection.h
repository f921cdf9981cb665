/* gRPC server reflection. Its v1 and v1alpha differ only in name. */
#ifndef RPC_DISPATCH_REFLECTION_H
#define RPC_DISPATCH_REFLECTION_H
#include "pkg/rpc/rpc.h"

struct reflection; /* any thread */

/* Adds its services to `router`, and borrows that and the FileDescriptorSet. It lists the services
 * that are in both. */
struct reflection *reflection_new(struct str descriptors, struct router *router, struct status *st);
void reflection_free(struct reflection *reflection); /* accepts NULL */

/* Appends the ServerReflectionResponse to a ServerReflectionRequest. */
bool reflection_answer(const struct reflection *reflection, struct str request, struct buf *reply,
                       struct status *st);
#endif
