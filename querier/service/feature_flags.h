/* capabilities.v1.FeatureFlagsService, which tells Profiles Drilldown what its server can do. */
#ifndef SERVICE_FEATURE_FLAGS_H
#define SERVICE_FEATURE_FLAGS_H
#include "pkg/rpc/rpc.h"
#include "querier/engine/read.h"

bool feature_flags_register(struct router *router, struct querier *querier, struct status *st);
#endif
