/* The web page: GET / and its files beneath /ui/. They hold no data, and so need no credentials. */
#ifndef UI_UI_H
#define UI_UI_H
#include "pkg/rpc/rpc.h"

/* Borrows `file_count`: how many files the server was started with, which the page then opens on.
 */
bool ui_register(struct router *router, const size_t *file_count, struct status *st);
#endif
