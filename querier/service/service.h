/* The read side of the API: QuerierService, the feature flags that Grafana asks for,
 * and the plain HTTP routes. docs/api.md describes them. */
#ifndef QUERIER_SERVICE_SERVICE_H
#define QUERIER_SERVICE_SERVICE_H
#include "pkg/rpc/rpc.h"
#include "querier/engine/read.h"

/* Adds all of them. `querier` must outlive the router. */
bool service_register(struct router *router, struct querier *querier, struct status *st);

/* The methods of querier.v1.QuerierService, whose `self` is a struct querier. */
extern const struct rpc_service service_querier;
#endif
