/* settings.v1.RecordingRulesService. */
#ifndef SERVICE_TENANT_RULES_H
#define SERVICE_TENANT_RULES_H
#include "pkg/bucket/bucket.h"
#include "pkg/rpc/rpc.h"

/* `bucket` is as in tenant/document.h. */
bool rules_service_register(struct router *router, struct bucket *bucket, struct status *st);
#endif
