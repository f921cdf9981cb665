/* What the two ports of a server share. Only the atomics change once they have started. */
#ifndef RPC_DISPATCH_SERVER_STATE_H
#define RPC_DISPATCH_SERVER_STATE_H
#include "pkg/base/mem.h"
#include "pkg/rpc/server_options.h"

enum phase {
    PHASE_SERVING,
    PHASE_UNREADY,  /* still serving */
    PHASE_DRAINING, /* no new connections; streams are ended */
    PHASE_STOPPING, /* calls are cancelled */
};

/* How often a port looks at its timeouts. */
#define SERVER_TICK (100 * CLOCK_MILLISECOND)

/* The memory that requests without credentials may hold together, on each port. */
static inline size_t server_untrusted_allowance(void) {
    return mem_limit() ? mem_limit() / 16 : SIZE_MAX;
}

struct server_state {
    struct server_options options;
    struct scheduler *scheduler;
    struct reflection *reflection;
    struct auth *auth; /* NULL lets everyone in */
    struct tls *tls;   /* NULL for plain text */
    _Atomic enum phase phase;
    atomic_bool is_local; /* every port is open, and on loopback */
};
#endif
