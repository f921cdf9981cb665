/* Errors as the Connect protocol writes them. */
#ifndef RPC_CONNECT_H
#define RPC_CONNECT_H
#include "pkg/base/buf.h"

int connect_http_status(enum status_code code);

/* Appends the JSON object with `code` and `message`. */
void connect_write_error(struct buf *out, const struct status *error);

/* What a reply that is no success means: its JSON if it has such, or else its status and text. The
 * message is free of control characters. */
void connect_read_error(int http_status, struct str body, struct status *error);
#endif
