/* The web page: GET / and its files beneath /ui/. They hold no data, and so need no credentials. */
#ifndef UI_UI_H
#define UI_UI_H
#include "pkg/rpc/rpc.h"

bool ui_register(struct router *router, struct status *st);
#endif
