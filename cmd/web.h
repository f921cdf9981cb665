/* Operands that are URLs, each of one profile, as `go tool pprof` takes them. Any thread. */
#ifndef CMD_WEB_H
#define CMD_WEB_H
#include "pkg/rpc/fetch_url.h"

bool web_has_scheme(const char *text); /* http:// or https:// */

/* It begins with http:// or https://, or with HOST:PORT where there is no such file. */
bool web_is_url(const char *operand);

/* False for any other operand, and for a URL that is not valid. With no path, it is Go's CPU
 * profile. */
bool web_url_of(const char *operand, struct fetch_url *out);

/* For messages: without its credentials and its query. It lasts as long as the process. */
const char *web_name(const char *operand);

bool web_fetch(const char *operand, struct buf *body, struct status *st);
#endif
