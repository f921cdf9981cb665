/* The two services that Profiles Drilldown asks about its server: settings and feature flags. */
#ifndef SERVICE_SETTINGS_H
#define SERVICE_SETTINGS_H
#include "pkg/rpc/rpc.h"
#include "querier/engine/read.h"

bool settings_register(struct router *router, struct querier *querier, struct status *st);
#endif
