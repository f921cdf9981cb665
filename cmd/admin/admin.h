/* The table of `fornax admin`, as a server sees it. */
#ifndef CMD_ADMIN_ADMIN_H
#define CMD_ADMIN_ADMIN_H
#include "cmd/admin/row.h"

const struct admin_command *admin_find_online(struct str name); /* NULL unless it takes --url */
#endif
