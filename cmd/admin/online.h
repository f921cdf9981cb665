/* Having the server at --url run an admin command. */
#ifndef CMD_ADMIN_ONLINE_H
#define CMD_ADMIN_ONLINE_H
#include "cmd/admin/row.h"

/* Whether the other flags agree with --url, or with its absence. */
bool online_check(const struct admin_settings *s, struct status *st);
bool online_run(const struct admin_settings *s, const struct flag_list *arguments,
                struct status *st);
#endif
