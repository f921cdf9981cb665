#include "pkg/rpc/server.h"

#include <sys/resource.h>

#include "pkg/base/mem.h"
#include "pkg/rpc/auth.h"
#include "pkg/rpc/dispatch/health.h"
#include "pkg/rpc/dispatch/reflection.h"
#include "pkg/rpc/dispatch/scheduler.h"
#include "pkg/rpc/grpc/port.h"
#include "pkg/rpc/http/port.h"
#include "pkg/rpc/tls.h"
#include "pkg/sys/log.h"
#include "pkg/sys/thread.h"

#define DRAIN_POLL (2 * CLOCK_MILLISECOND)
#define REFRESH_INTERVAL CLOCK_SECOND

struct server {
    struct server_state state;
    struct http_port *http;
    struct grpc_port *grpc;
    /* In place of `grpc` under TLS. The core speaks TLS only behind its own listener (see
     * grpc/listener.h), while the HTTP port's code serves the same gRPC, and keeps to every
     * limit. */
    struct http_port *secure_grpc;
    char http_address[ADDRESS_TEXT_SIZE], grpc_address[ADDRESS_TEXT_SIZE];
    bool is_beyond_loopback;

    pthread_t housekeeper;
    bool has_housekeeper, is_stopping;
    pthread_mutex_t lock;
    pthread_cond_t wake;
};

/* The chores that belong to neither port, and that may touch a disk. */
static void *keep_house(void *arg) {
    struct server *server = arg;
    struct server_state *state = &server->state;
    int64_t next_refresh = clock_steady() + REFRESH_INTERVAL;
    pthread_mutex_lock(&server->lock);
    while (!server->is_stopping) {
        int64_t next = scheduler_next_sweep(state->scheduler, clock_steady() + SERVER_TICK);
        (void)clock_wait_until(&server->wake, &server->lock, next);
        scheduler_sweep(state->scheduler);
        if (clock_steady() < next_refresh)
            continue;
        next_refresh = clock_steady() + REFRESH_INTERVAL;
        if (state->auth)
            auth_refresh(state->auth);
        if (state->tls)
            tls_refresh(state->tls);
        if (state->options.quotas)
            state->options.quotas->refresh(state->options.quotas->arg);
    }
    pthread_mutex_unlock(&server->lock);
    return NULL;
}

/* Each port may use a third of the descriptors, and storage keeps the rest. */
static void fit_open_files(struct server_limits *limits) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0)
        files.rlim_cur = files.rlim_max;
    if (limits->max_connections > files.rlim_cur / 3)
        limits->max_connections = files.rlim_cur / 3;
}

static bool prepare_state(struct server_state *state, struct status *st) {
    const struct server_options *o = &state->options;
    if (o->auth_file) {
        state->auth = auth_open(o->auth_file, st);
        if (!state->auth)
            return status_wrap(st, "--auth-file");
    }
    if (o->tls_cert) {
        state->tls = tls_open(o->tls_cert, o->tls_key, st);
        if (!state->tls)
            return status_wrap(st, "TLS");
    }
    fit_open_files(&state->options.limits);
    state->scheduler = scheduler_new(o->pool, o->limits.max_queued, o->multi_tenant, st);
    if (!state->scheduler)
        return false;
    state->reflection = reflection_new(o->descriptors, o->router, st);
    if (!state->reflection)
        return false;
    return health_register(state, st);
}

static void note_address(struct server *server, const union address *address,
                         char text[ADDRESS_TEXT_SIZE]) {
    const struct server_state *state = &server->state;
    address_format(address, text);
    if (address_is_loopback(address))
        return;
    server->is_beyond_loopback = true;
    if (!state->auth)
        log_warn("listening beyond loopback without credentials: whoever can reach this address "
                 "can read and write; see --auth-file",
                 LOG_TEXT("address", text));
    else if (!state->tls)
        log_warn("listening beyond loopback without TLS: credentials travel in the clear; see "
                 "--tls-cert",
                 LOG_TEXT("address", text));
}

static bool open_http_port(struct server *server, struct status *st) {
    struct server_state *state = &server->state;
    union address address;
    if (!address_resolve(state->options.http_address, &address, st))
        return false;
    server->http = http_port_open(state, &address, st);
    if (!server->http)
        return false;
    note_address(server, &address, server->http_address);
    return true;
}

static bool open_grpc_port(struct server *server, struct status *st) {
    struct server_state *state = &server->state;
    union address address;
    if (!address_resolve(state->options.grpc_address, &address, st))
        return false;
    if (state->tls)
        server->secure_grpc = http_port_open(state, &address, st);
    else
        server->grpc = grpc_port_open(state, &address, st);
    if (!server->grpc && !server->secure_grpc)
        return false;
    note_address(server, &address, server->grpc_address);
    return true;
}

static bool start(struct server *server, struct status *st) {
    const struct server_options *options = &server->state.options;
    if (!prepare_state(&server->state, st))
        return false;
    server->has_housekeeper =
        thread_start(&server->housekeeper, "housekeeper", keep_house, server, st);
    if (!server->has_housekeeper)
        return false;
    if (options->http_address && !open_http_port(server, st))
        return status_wrap(st, "--http");
    if (options->grpc_address && !open_grpc_port(server, st))
        return status_wrap(st, "--grpc");
    server->state.is_local = !server->is_beyond_loopback;
    return true;
}

struct server *server_start(const struct server_options *options, struct status *st) {
    struct server *server = mem_new(struct server, st);
    if (!server)
        return NULL;
    server->state.options = *options;
    server->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    server->wake = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    if (start(server, st))
        return server;
    server_stop(server);
    return NULL;
}

const char *server_http_address(const struct server *server) {
    return server->state.options.http_address ? server->http_address : NULL;
}

const char *server_grpc_address(const struct server *server) {
    return server->state.options.grpc_address ? server->grpc_address : NULL;
}

bool server_drain(struct server *server, int64_t delay, int64_t bound) {
    if (server->state.phase == PHASE_SERVING) {
        server->state.phase = PHASE_UNREADY;
        clock_sleep(delay);
    }
    server->state.phase = PHASE_DRAINING;
    for (int64_t end = clock_steady() + bound;; clock_sleep(DRAIN_POLL)) {
        bool http_done = !server->http || http_port_drain(server->http);
        bool grpc_done = (!server->grpc || grpc_port_drain(server->grpc)) &&
                         (!server->secure_grpc || http_port_drain(server->secure_grpc));
        if ((http_done && grpc_done) || clock_steady() >= end)
            return http_done && grpc_done;
    }
}

void server_stop(struct server *server) {
    if (!server)
        return;
    server->state.phase = PHASE_STOPPING;
    http_port_close(server->http);
    http_port_close(server->secure_grpc);
    grpc_port_close(server->grpc);
    if (server->has_housekeeper) {
        pthread_mutex_lock(&server->lock);
        server->is_stopping = true;
        pthread_cond_signal(&server->wake);
        pthread_mutex_unlock(&server->lock);
        pthread_join(server->housekeeper, NULL);
    }
    scheduler_free(server->state.scheduler);
    reflection_free(server->state.reflection);
    auth_close(server->state.auth);
    tls_close(server->state.tls);
    mem_free(server);
}
