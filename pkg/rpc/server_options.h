/* The settings of a server. The comments name the flags that its messages refer to. */
#ifndef RPC_SERVER_OPTIONS_H
#define RPC_SERVER_OPTIONS_H
#include "pkg/rpc/rpc.h"
#include "pkg/sys/pool.h"

/* Durations are in nanoseconds. The sizes and counts must be above 0, and the first two timeouts at
 * least a millisecond. */
struct server_limits {
    size_t max_request_size; /* --max-request-size: a body, as sent and once decompressed */
    size_t max_header_size;  /* --max-header-size: the request line and all headers */
    size_t max_connections;  /* --max-connections: on each port */
    size_t max_streams;      /* --max-streams: calls at once on one HTTP/2 connection */
    size_t max_queued;       /* --max-queued: waiting queries; as many writes may wait */
    int64_t read_timeout;    /* --read-timeout: for the headers, and for a pause in a body */
    int64_t idle_timeout;    /* --idle-timeout: between requests, and for an unread reply */
    int64_t query_timeout;   /* --query-timeout: a client can only shorten it; 0 is none */
    int64_t slow_query;      /* --slow-query: a query this slow is logged; 0 logs none */
};

/* Limits that differ by tenant. Any thread. */
struct server_quotas {
    void *arg;
    /* The most threads for the queries of the call's tenant; 0 is any. Of several tenants, it sets
     * the one that has this limit. It must not block. */
    unsigned (*query_threads)(void *arg, const struct rpc_call *call, struct str *tenant);
    /* Runs a query, under a memory claim. Only if `may_repeat` may it wait, or run it twice. */
    bool (*run_query)(void *arg, const struct rpc_call *call, bool may_repeat,
                      bool (*attempt)(void *query, struct status *st), void *query,
                      struct status *st);
    void (*refresh)(void *arg); /* each second, on one thread */
};

/* Everything that it points to must outlast the server. */
struct server_options {
    /* --http and --grpc: HOST:PORT, [V6]:PORT, or :PORT for every interface. Port 0 takes a free
     * one. NULL leaves that port closed. */
    const char *http_address, *grpc_address;
    struct router *router;
    struct pool *pool;      /* runs the queries; writes get threads of their own */
    struct str descriptors; /* a FileDescriptorSet with its imports, for reflection */
    bool multi_tenant;      /* --multi-tenant */
    struct server_limits limits;
    const struct server_quotas *quotas; /* --limits-file; may be NULL */

    /* False, with the reason, while reads or writes would fail. It is called on any thread and must
     * not block. NULL is always ready. */
    bool (*ready)(void *arg, struct status *st);
    void *ready_arg;

    /* Each may be NULL, but the certificate and its key go together. */
    const char *auth_file;          /* --auth-file: see auth.h */
    const char *tls_cert, *tls_key; /* --tls-cert and --tls-key: PEM files, for both ports */
    const char *allowed_hosts;      /* --allowed-hosts: more names of this server, with commas */
    const char *anonymous_push;     /* --anonymous-push: the tenants open to RPC_WRITE by anyone */
};
#endif
