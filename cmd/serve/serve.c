/* Puts the layers together, and takes them apart in the opposite order. */
#include "cmd/serve/serve.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/descriptors.h"
#include "cmd/admin/route.h"
#include "cmd/memory.h"
#include "cmd/operand.h"
#include "cmd/remote.h"
#include "cmd/serve/files.h"
#include "cmd/serve/limits.h"
#include "cmd/serve/tenants.h"
#include "ingest/debuginfo.h"
#include "ingest/push.h"
#include "ingest/quota.h"
#include "ingest/routes/routes.h"
#include "ingest/totals/pushed.h"
#include "pkg/base/machine.h"
#include "pkg/sys/metrics.h"
#include "querier/service/peer.h"
#include "querier/service/service.h"
#include "ui/ui.h"

METRIC(build_info, METRIC_GAUGE, "fornax_build_info", "Always 1.", "version", "role");

const char *const serve_role_names[] = {"all", "querier", "writer", "compactor", NULL};

struct node { /* all of it is owned */
    const struct serve_settings *settings;
    size_t file_count;
    struct memory_watch memory;
    size_t prepared_limit; /* the last memory limit for which room was made */
    struct pool *pool;
    struct bucket *bucket;
    struct store *store;
    struct serve_pyroscope pyroscope;
    struct ingester ingester;
    struct serve_scrape scrape;
    struct serve_limits limits;
    struct querier querier;
    struct serve_tenants tenants;
    struct serve_rules rules;
    struct debuginfo_host debuginfo;
    struct admin_host admin;
    struct buf peer_token;
    struct router *router;
    struct server *server;
};

/* The store and Pyroscope's bucket each get half of the cache, if there are both. */
static bool open_pyroscope(struct node *node, bool has_store, struct store_options *store,
                           struct status *st) {
    const struct serve_settings *s = node->settings;
    size_t cache_size = store_cache_size(store) / (has_store ? 2 : 1);
    store->cache_size = cache_size;
    store->writes &= has_store;
    return serve_pyroscope_open(&node->pyroscope, &s->pyroscope, &s->storage, cache_size, st);
}

static bool open_store(struct node *node, bool has_files, struct status *st) {
    const struct serve_settings *s = node->settings;
    bool lasting = serve_names_store(s) || !(has_files || s->pyroscope.bucket);
    struct store_options options = s->store;
    node->pool = pool_new(s->threads ? s->threads : machine_cores(), st);
    if (!node->pool ||
        (s->pyroscope.bucket && !open_pyroscope(node, lasting || has_files, &options, st)))
        return false;
    if (lasting) {
        node->bucket = storage_open_bucket(&s->storage, st);
        if (!node->bucket)
            return false;
    }
    options.bucket = node->bucket;
    node->store = store_open(&options, st);
    if (!node->store)
        return false;
    serve_limits_attach(&node->limits, node->store, s->server.multi_tenant,
                        options.retention.has_age);
    struct source *source = lasting || has_files ? store_source(node->store) : NULL;
    if (s->pyroscope.bucket)
        source = serve_pyroscope_source(&node->pyroscope, source);
    node->querier = (struct querier){.source = source, .pool = node->pool};
    node->ingester = (struct ingester){
        .store = node->store,
        .pool = node->pool,
        .pushed = pushed_new(node->bucket, st),
        .quotas = node->limits.quotas,
        .limits = s->ingest,
        .go_fixes = !s->no_go_fixes,
    };
    return node->ingester.pushed;
}

static bool route_build_info(void *self, struct rpc_call *call, const struct route_request *request,
                             struct route_response *response, struct status *st) {
    (void)self, (void)call, (void)request;
    response->content_type = "application/json";
    buf_text(&response->body, "{\"status\":\"success\",\"data\":{\"application\":\"fornax\","
                              "\"version\":\"" FORNAX_VERSION "\"}}\n");
    return buf_ok(&response->body, st);
}

static bool add_querier(struct node *node, struct status *st) {
    const struct serve_settings *s = node->settings;
    struct peers_options peers = s->peers;
    if (peers.target && s->peer_token_file) {
        peers.client.token = operand_secret(s->peer_token_file, &node->peer_token, st);
        if (!peers.client.token)
            return status_wrap(st, "--peer-token-file");
    }
    if (peers.target) {
        node->querier.peers = peers_new(&peers, st);
        if (!node->querier.peers)
            return false;
    }
    node->querier.evaluates_rules = s->rules.receiver.url;
    struct serve_tenants_options tenants = {node->bucket, node->file_count > 0, s->upload_retention,
                                            &node->ingester};
    if (!serve_tenants_open(&node->tenants, &tenants, &node->querier, node->router, st) ||
        !service_register(node->router, &node->querier, st) ||
        !ui_register(node->router, &node->file_count, st))
        return false;
    return !(s->storage.bucket || s->pyroscope.bucket) ||
           peer_service_register(node->router, &node->querier, st);
}

static bool add_symbols(struct node *node, struct status *st) {
    const struct serve_settings *s = node->settings;
    const struct symbol_sources *sources =
        serve_answers_queries(s) ? &s->symbols : &(struct symbol_sources){0};
    node->querier.library = symbol_sources_serve(sources, node->bucket, s->symbols_wait, st);
    if (!node->querier.library)
        return false;
    node->debuginfo = (struct debuginfo_host){node->bucket, library_uploads(node->querier.library),
                                              s->store.writes, s->symbols.max_size};
    return debuginfo_register(node->router, &node->debuginfo, st);
}

static bool add_handlers(struct node *node, struct status *st) {
    static const struct route own = {"GET", REMOTE_BUILD_INFO, RPC_PUBLIC, route_build_info};
    struct router *router = node->router = router_new(st);
    if (!router || !router_add_routes(router, &own, 1, NULL, st))
        return false;
    node->admin = (struct admin_host){node->bucket, node->store,
                                      .read_only = node->settings->role == ROLE_QUERIER};
    if (!admin_add_route(router, &node->admin, st) || !add_symbols(node, st))
        return false;
    if (node->settings->store.writes && !(ingest_add_push(router, &node->ingester, st) &&
                                          ingest_add_routes(router, &node->ingester, st)))
        return false;
    if (node->ingester.quotas)
        router_set_gate(router, &node->ingester, quota_gate);
    return !serve_answers_queries(node->settings) || add_querier(node, st);
}

static sigset_t stop_signals(void) {
    sigset_t signals;
    (void)sigemptyset(&signals);
    (void)sigaddset(&signals, SIGTERM);
    (void)sigaddset(&signals, SIGINT);
    return signals;
}

/* Until this is called a signal ends the process at once, and so does a second Ctrl-C. Neither
 * loses anything that was acknowledged. All other threads block signals from their start. */
static void hold_signals(void) {
    sigset_t signals = stop_signals();
    (void)pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

/* Seals the recent profiles first: a head that grew under a higher limit may be too large to be
 * sealed under the lower one. */
static bool prepare_for_less_memory(const struct node *node, size_t limit) {
    log_info("making room for a lower memory limit", LOG_NUMBER("memory_limit_mib", limit >> 20));
    struct status st;
    if (!node->bucket || !node->settings->store.writes || store_seal_own(node->store, &st))
        return true;
    log_warn("the old memory limit holds until recent profiles are sealed",
             LOG_TEXT("error", st.message));
    return false;
}

static void follow_memory_limit(struct node *node) {
    size_t limit = memory_limit_look(&node->memory);
    if (!limit)
        return;
    if (limit < node->memory.limit && limit != node->prepared_limit &&
        !prepare_for_less_memory(node, limit))
        return;
    node->prepared_limit = limit;
    if (memory_limit_change(&node->memory, limit))
        log_info("the memory limit has changed", LOG_NUMBER("memory_limit_mib", limit >> 20));
}

/* It uses no signal handler, since ThreadSanitizer may put one off for as long as the thread
 * sleeps. */
static void wait_for_signal(struct node *node) {
    static const struct timespec pause = {.tv_nsec = CLOCK_SECOND / 2};
    sigset_t signals = stop_signals();
    while (sigtimedwait(&signals, NULL, &pause) < 0)
        if (!node->settings->memory_limit)
            follow_memory_limit(node);
    (void)signal(SIGINT, SIG_DFL);
    (void)sigdelset(&signals, SIGTERM);
    (void)pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

static bool is_ready(void *arg, struct status *st) {
    const struct node *node = arg;
    struct pyroscope *pyroscope = node->pyroscope.pyroscope;
    return store_ready(node->store, st) && (!pyroscope || pyroscope_ready(pyroscope, st));
}

static bool start_server(struct node *node, struct status *st) {
    struct server_options options = node->settings->server;
    options.router = node->router;
    options.pool = node->pool;
    options.descriptors = api_descriptors();
    /* A peer's shares, four for each thread, must leave a stream for its health checks. */
    size_t streams = 8 * (size_t)pool_cores(node->pool);
    if (!options.limits.max_streams)
        options.limits.max_streams = streams > 128 ? streams : 128;
    options.quotas = node->limits.quotas ? &node->limits.for_server : NULL;
    options.ready = is_ready;
    options.ready_arg = node;
    hold_signals();
    node->server = server_start(&options, st);
    return node->server;
}

static bool start_scraping(struct node *node, struct status *st) {
    const struct serve_settings *s = node->settings;
    return serve_scrape_open(&node->scrape, &s->scrape, s->server.multi_tenant, &node->ingester,
                             node->bucket, st);
}

static bool start_rules(struct node *node, struct status *st) {
    const struct serve_settings *s = node->settings;
    return !serve_answers_queries(s) ||
           serve_rules_open(&node->rules, &s->rules, s->server.multi_tenant, &node->querier,
                            node->tenants.bucket, st);
}

static void announce(const struct node *node, size_t memory_limit) {
    const char *role = serve_role_names[node->settings->role];
    char url[128];
    (void)snprintf(url, sizeof url, "%s://%s", node->settings->server.tls_cert ? "https" : "http",
                   server_http_address(node->server));
    const struct bucket *bucket = node->bucket ? node->bucket : node->pyroscope.bucket;
    metric_set(&build_info, 1, METRIC_LABELS(STR(FORNAX_VERSION), str_from(role)));
    log_info("serving", LOG_TEXT("url", url), LOG_TEXT("grpc", server_grpc_address(node->server)),
             LOG_TEXT("role", role),
             LOG_TEXT("data", bucket ? bucket_name(bucket) : "in memory only"),
             LOG_NUMBER("memory_limit_mib", memory_limit >> 20),
             LOG_NUMBER("threads", pool_cores(node->pool)), LOG_TEXT("version", FORNAX_VERSION));
}

static void serve_until_signal(struct node *node) {
    wait_for_signal(node);
    log_info("stopping");
    scraper_stop(node->scrape.scraper);
    serve_rules_close(&node->rules);
    if (!server_drain(node->server, node->settings->shutdown_delay,
                      node->settings->shutdown_timeout))
        log_warn("cancelling the calls that outlasted --shutdown-timeout");
}

/* The .deb's systemd unit makes every place but its state directory read-only, which `mount` does
 * not show from outside the service. */
static void explain_read_only(struct status *st) {
    const char *writable = getenv("STATE_DIRECTORY");
    if (writable && strstr(st->message, strerror(EROFS)))
        status_prefix(st, "systemd may let this service write only to %s", writable);
}

bool serve_run(const struct serve_settings *settings, const struct flag_list *paths,
               struct status *st) {
    log_configure(settings->log_level, settings->log_format);
    size_t memory_limit = memory_limit_apply(settings->memory_limit);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN); /* so that a write past `ulimit -f` fails as a full disk does */

    struct node node = {
        .settings = settings, .file_count = paths->len, .memory.limit = memory_limit};
    bool ok = serve_limits_open(&node.limits, settings->limits_file, st) &&
              open_store(&node, paths->len, st) && serve_load_files(&node.ingester, paths, st) &&
              add_handlers(&node, st) && start_server(&node, st) && start_scraping(&node, st) &&
              start_rules(&node, st);
    if (ok) {
        store_begin_upkeep(node.store);
        announce(&node, memory_limit);
        serve_until_signal(&node);
    } else {
        explain_read_only(st);
    }
    server_stop(node.server);
    serve_rules_close(&node.rules);
    serve_scrape_close(&node.scrape);
    pushed_free(node.ingester.pushed);
    router_free(node.router);
    serve_tenants_close(&node.tenants);
    peers_free(node.querier.peers);
    buf_release(&node.peer_token);
    library_close(node.querier.library);
    store_close(node.store);
    bucket_close(node.bucket);
    serve_pyroscope_close(&node.pyroscope);
    serve_limits_close(&node.limits);
    pool_free(node.pool);
    if (ok)
        log_info("stopped");
    return ok;
}
