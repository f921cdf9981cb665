/* settings.v1.SettingsService. */
#ifndef SERVICE_TENANT_SETTINGS_H
#define SERVICE_TENANT_SETTINGS_H
#include "pkg/bucket/bucket.h"
#include "pkg/rpc/rpc.h"

/* `bucket` is as for a document, and must outlive the router. */
bool settings_service_register(struct router *router, struct bucket *bucket, struct status *st);
#endif
