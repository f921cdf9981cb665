/* Running an admin command on a store that this process opens. */
#ifndef CMD_ADMIN_LOCAL_H
#define CMD_ADMIN_LOCAL_H
#include "cmd/admin/row.h"

bool local_check(const struct admin_settings *s, struct status *st);
bool local_run(const struct admin_settings *s, const struct flag_list *arguments,
               struct status *st);
#endif
