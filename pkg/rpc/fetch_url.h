/* The URL of something to fetch, in parts, so that those which may be secret can be left out. */
#ifndef RPC_FETCH_URL_H
#define RPC_FETCH_URL_H
#include "pkg/base/buf.h"

struct fetch_url { /* borrows the text, and decodes nothing */
    struct str scheme;
    struct str login; /* secret: USER:PASSWORD, or empty */
    struct str host;  /* an IPv6 address keeps its brackets */
    unsigned port;    /* if none is written, 443 for a scheme that ends in https, and else 80 */
    struct str path;  /* empty, or from its first slash */
    struct str query; /* secret: without its question mark */
};

/* Takes any scheme; with none, it is http. SCHEME:///HOST is SCHEME://HOST. A fault is
 * STATUS_INVALID_ARGUMENT, whose message quotes nothing of the text. */
bool fetch_url_parse(struct str text, struct fetch_url *out, struct status *st);

bool fetch_url_is_web(const struct fetch_url *url); /* http or https */

/* Appends all of it, secrets included. */
void fetch_url_write(const struct fetch_url *url, struct buf *out);

/* Appends HOST:PORT. */
void fetch_url_write_address(const struct fetch_url *url, struct buf *out);
#endif
