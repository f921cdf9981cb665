/* What the subcommands of `fornax admin` do, given an open store: their own, or a server's. So they
 * print nothing themselves. */
#ifndef CMD_ADMIN_WORK_H
#define CMD_ADMIN_WORK_H
#include "cmd/admin/job.h"

bool admin_verify(struct admin *admin, struct status *st);
bool admin_compact(struct admin *admin, struct status *st);
bool admin_delete(struct admin *admin, struct status *st);
bool admin_undelete(struct admin *admin, struct status *st);
bool admin_rebuild(struct admin *admin, struct status *st); /* is given only the bucket */
#endif
