/* What a handler sees of the network. It gets a decoded request and gives a response or a status,
 * and does not know which port or protocol carried them. Handlers run on the pool. */
#ifndef RPC_RPC_H
#define RPC_RPC_H
#include <protobuf-c/protobuf-c.h>

#include "pkg/base/arena.h"
#include "pkg/base/buf.h"
#include "pkg/base/cancel.h"
#include "pkg/rpc/auth.h"

/* What a caller must be allowed to do. RPC_PUBLIC needs no credentials and no tenant; RPC_WRITE has
 * exactly one tenant; RPC_PEER needs the admin scope; RPC_MONITOR has no tenant, and needs the
 * metrics scope for all. Handlers of RPC_READ and RPC_PEER run under a claim (mem_claim.h); one of
 * RPC_READ that lacks memory may be run again (memory_queue.h).
 *
 * RPC_EDIT is served as RPC_WRITE is, and needs the same scope. It changes or removes what a tenant
 * has, where RPC_WRITE only adds what an agent sends.
 *
 * RPC_ADMIN is for routes. It needs the admin scope or, on a server without credentials, a caller
 * on this machine. It has no tenant, so its handler must keep to the call's `grant`. Such calls run
 * one at a time on a thread of their own, with no deadline, and are cancelled when the client hangs
 * up or the server begins to drain. */
enum rpc_access { RPC_PUBLIC, RPC_READ, RPC_WRITE, RPC_EDIT, RPC_PEER, RPC_MONITOR, RPC_ADMIN };

static inline bool rpc_access_writes(enum rpc_access access) {
    return access == RPC_WRITE || access == RPC_EDIT;
}

struct rpc_header {
    struct str name, value; /* the name in lower case */
};

/* Lasts until the reply is encoded. */
struct rpc_call {
    struct arena *arena; /* holds the request, and whatever the response points to */
    const struct cancel *cancel;
    const struct str *tenants; /* sorted and distinct */
    size_t tenant_count;
    struct auth_grant grant;          /* nameless if the caller has shown no credential */
    const char *client;               /* its address, for the log */
    const struct rpc_header *headers; /* an RPC_PUBLIC method may get none */
    size_t header_count;
    /* A method's `run` may write its response here, in the wire format, in place of filling in the
     * message. It is for what has an encoder of its own, such as pprof. */
    struct buf *encoded_response;

    /* For a write that fails by a limit of its tenant. */
    unsigned retry_after; /* seconds; it is sent as Retry-After, and on a route with 429 */
    bool is_flood;        /* the answer is put off, which slows the client */
};

struct str rpc_call_header(const struct rpc_call *call, const char *name); /* empty if absent */

/* For reading what each tenant has its own of, such as settings. */
bool rpc_call_check_one_tenant(const struct rpc_call *call, struct status *st);

struct rpc_method {
    const char *name;
    enum rpc_access access;
    /* `request` and `response` are the protobuf-c messages that the service's descriptor names; the
     * response is initialised. */
    bool (*run)(void *self, struct rpc_call *call, const void *request, void *response,
                struct status *st);
    /* In place of `run`, for a method that reads and writes the wire format itself. It takes JSON
     * too, converted on the way, if the service has a descriptor. */
    bool (*run_raw)(void *self, struct rpc_call *call, struct str request, struct buf *response,
                    struct status *st);
};

struct rpc_service {
    const char *name;                             /* with its package */
    const ProtobufCServiceDescriptor *descriptor; /* NULL if every method is raw */
    const struct rpc_method *methods;
    size_t method_count;
};

/* Plain HTTP. */
struct route_request {
    struct str method, path;
    const struct rpc_header *parameters; /* of the query string, decoded, in order, case kept */
    size_t parameter_count;
    struct str body; /* as sent: Content-Encoding is not undone */
    int file;        /* in its place under router_set_spool, unless the size is 0 */
    uint64_t file_size;
};

struct str route_parameter(const struct route_request *request, const char *name); /* the first */

struct route_response {
    /* 0 is 200, or on failure Connect's status for the code. A failure's body is Connect's error
     * JSON, or that of router_set_error_writer, whatever was written here. */
    int status;
    const char *content_type;
    struct buf body;
    struct rpc_header headers[4]; /* more of them; they must last as long as the call */
};

struct route {
    const char *method; /* "GET", which serves HEAD too, or "POST" */
    const char *path;   /* whole; one that ends in "*" is a prefix */
    enum rpc_access access;
    bool (*run)(void *self, struct rpc_call *call, const struct route_request *request,
                struct route_response *response, struct status *st);
};

/* The one table that both ports serve. It is filled before they start, and borrows its rows. A
 * request whose content type is gRPC's goes to a method; any other to a route, if there is one. */
struct router;
struct router *router_new(struct status *st);
void router_free(struct router *router); /* accepts NULL */
bool router_add_service(struct router *router, const struct rpc_service *service, void *self,
                        struct status *st);
bool router_add_routes(struct router *router, const struct route *routes, size_t count, void *self,
                       struct status *st);

/* For a protocol with errors of its own: writes the body of each failure of the route at `path`,
 * also of those that never reach its handler, and gives the content type. On any thread. */
typedef const char *route_error_writer(const struct rpc_call *call, const struct status *error,
                                       struct buf *out);
void router_set_error_writer(struct router *router, const char *path, route_error_writer *writer);

/* May refuse a request before it is queued, decompressed or decoded. It runs on a port's thread, so
 * it must not block. */
typedef bool rpc_gate(void *self, struct rpc_call *call, struct status *st);
void router_set_gate(struct router *router, void *self,
                     rpc_gate *gate); /* for all that it serves */

/* The route at `path` gets its body in a temporary file, which may be as large as `flag` says. */
void router_set_spool(struct router *router, const char *path, uint64_t limit, const char *flag);
#endif
