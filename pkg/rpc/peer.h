/* Unary gRPC calls to other pods, in the wire format, several at a time. */
#ifndef RPC_PEER_H
#define RPC_PEER_H
#include "pkg/base/buf.h"
#include "pkg/base/cancel.h"

struct peer_options {  /* each may be NULL; peer_client_new copies them */
    const char *token; /* a secret with the admin scope */
    bool tls;
    const char *ca_file;     /* in place of the system's certificates */
    const char *server_name; /* what peers' certificates must name, in place of their address */
};

/* Keeps a channel to each address, until it has gone unused for some minutes. Any thread. */
struct peer_client;

struct peer_client *peer_client_new(const struct peer_options *options, struct status *st);
void peer_client_free(struct peer_client *client); /* after its groups; accepts NULL */

/* Calls that run side by side for one request. One thread at a time. */
struct peer_group;

/* The deadline of `cancel` is sent with each call, and raising it ends them. It may be NULL. */
struct peer_group *peer_group_new(struct peer_client *client, const struct cancel *cancel,
                                  struct status *st);
void peer_group_free(struct peer_group *group); /* cancels what still runs; accepts NULL */

struct peer_request {    /* need not outlast peer_group_start */
    const char *address; /* HOST:PORT */
    const char *method;  /* "/package.Service/Method" */
    const struct str *tenants;
    size_t tenant_count;
    struct str body;
    int64_t timeout; /* in nanoseconds, if the group's deadline is not sooner; 0 is none */
    size_t tag;      /* comes back in the reply */
};

/* Does not wait. After success, peer_group_next gives exactly one reply for it. */
bool peer_group_start(struct peer_group *group, const struct peer_request *request,
                      struct status *st);

struct peer_reply {
    size_t tag;
    struct status status; /* STATUS_UNAVAILABLE, without waiting, from a peer that is down */
    struct buf body;      /* the caller releases it */
};

/* Waits for the next call to end, inside pool_wait_begin. False if none is running, or once
 * clock_steady() reaches `until`, for which 0 is never. */
bool peer_group_next(struct peer_group *group, int64_t until, struct peer_reply *reply);
#endif
