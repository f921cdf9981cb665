/* The queriers that share large queries, this one among them. They come from a list or from DNS,
 * which is asked again every few seconds as pods come and go. Any thread. */
#ifndef QUERIER_CLUSTER_PEERS_H
#define QUERIER_CLUSTER_PEERS_H
#include "pkg/base/intern.h"
#include "pkg/rpc/peer.h"

struct peers_options {
    const char *target; /* dns:///NAME:PORT, or HOST:PORT,HOST:PORT... */
    struct peer_options client;
    uint64_t least_samples; /* a query over fewer stays local */
    int64_t patience;       /* with a peer that leaves a health check unanswered, in nanoseconds */
};

struct peers {
    struct peers_options options; /* its strings are borrowed */
    struct peer_client *client;
    struct roster *roster;
};

/* A bad target is STATUS_INVALID_ARGUMENT. */
bool peers_check_target(const char *target, struct status *st);

/* A name that does not resolve yet is no failure: the first pod starts alone. */
struct peers *peers_new(const struct peers_options *options, struct status *st);
void peers_free(struct peers *peers); /* accepts NULL */

/* Adds the address of each peer that is not resting. */
bool peers_list(struct peers *peers, struct strtab *out, struct status *st);

/* Leaves a peer that failed or stalled out of the next queries, for a few seconds. */
void peers_rest(struct peers *peers, struct str address);
#endif
