/* fornax.peer.v1.PeerService: what queriers ask of each other. */
#ifndef SERVICE_PEER_H
#define SERVICE_PEER_H
#include "pkg/rpc/rpc.h"
#include "querier/engine/read.h"

/* `querier` must outlive the router. */
bool peer_service_register(struct router *router, struct querier *querier, struct status *st);
#endif
