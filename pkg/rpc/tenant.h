/* Tenant IDs, as X-Scope-OrgID carries them. */
#ifndef RPC_TENANT_H
#define RPC_TENANT_H
#include "pkg/base/arena.h"

#define DEFAULT_TENANT "anonymous" /* the only one without --multi-tenant */

enum { TENANT_MAX_LENGTH = 150, TENANT_MAX_COUNT = 256 };

/* A bad ID is STATUS_INVALID_ARGUMENT. */
bool tenant_check(struct str id, struct status *st);

/* Reads "a|b" into `arena`, sorted and distinct; each ID has a NUL after it. */
bool tenant_read_list(struct str list, struct arena *arena, const struct str **ids, size_t *count,
                      struct status *st);
#endif
