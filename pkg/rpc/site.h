/* What the two ports of a server share. Only `phase` changes once they have started. */
#ifndef RPC_SITE_H
#define RPC_SITE_H
#include "pkg/base/mem.h"
#include "pkg/rpc/server.h"

enum phase {
    PHASE_SERVING,
    PHASE_UNREADY,  /* still serving */
    PHASE_DRAINING, /* no new connections; streams are ended */
    PHASE_STOPPING, /* calls are cancelled */
};

/* How often a port looks at its timeouts. */
#define SITE_TICK (100 * CLOCK_MILLISECOND)

/* The memory that requests without credentials may hold together, on each port. */
static inline size_t site_strangers_allowance(void) {
    return mem_limit() ? mem_limit() / 16 : SIZE_MAX;
}

struct site {
    struct server_options options;
    struct scheduler *scheduler;
    struct reflection *reflection;
    struct auth *auth; /* NULL lets everyone in */
    struct tls *tls;   /* NULL for plain text */
    _Atomic enum phase phase;
};
#endif
