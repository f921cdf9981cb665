/* A client of Prometheus's remote write 1.0. Any thread. No message holds a secret. */
#ifndef RPC_REMOTE_WRITE_H
#define RPC_REMOTE_WRITE_H
#include "pkg/rpc/fetch_url.h"

struct remote_write_options { /* borrowed; all but `url` may be NULL */
    const char *url;
    const char *username; /* with it, the secret is a password, and otherwise a bearer token */
    const char *secret;
    const char *secret_file; /* in its place; it is read for each request */
    const char *ca_file;     /* in place of the system's certificates */
    const char *tenant;      /* in place of each request's */
};

struct remote_write;

/* It checks the options, and calls nobody yet. */
struct remote_write *remote_write_new(const struct remote_write_options *options,
                                      struct status *st);
void remote_write_free(struct remote_write *client); /* accepts NULL */

/* Compresses a WriteRequest, and sends it once. The failures are:
 *
 *   STATUS_ALREADY_EXISTS    the receiver has these samples' times already, or later ones
 *   STATUS_INVALID_ARGUMENT  it will never take them
 *   any other                it may take them later, or may have */
bool remote_write_send(struct remote_write *client, struct str tenant, struct str request,
                       struct status *st);

/* Ends the sends under way, and all later ones. Accepts NULL. */
void remote_write_interrupt(struct remote_write *client);
#endif
