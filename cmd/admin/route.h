/* The server's side of `fornax admin --url`. */
#ifndef CMD_ADMIN_ROUTE_H
#define CMD_ADMIN_ROUTE_H
#include "pkg/rpc/rpc.h"
#include "store/store.h"

struct admin_host {        /* it and what it borrows must outlast the router */
    struct bucket *bucket; /* NULL if the store is in memory */
    struct store *store;
    bool read_only;
};

bool admin_add_route(struct router *router, struct admin_host *host, struct status *st);
#endif
