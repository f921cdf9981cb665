/* `fornax serve`: its settings, and the process that they describe. */
#ifndef SERVE_SERVE_H
#define SERVE_SERVE_H
#include "cmd/serve/pyroscope.h"
#include "cmd/serve/rules.h"
#include "cmd/serve/scrape.h"
#include "cmd/symbol_sources.h"
#include "ingest/ingest.h"
#include "pkg/rpc/server.h"
#include "pkg/sys/log.h"
#include "querier/cluster/peers.h"

enum serve_role { ROLE_ALL, ROLE_QUERIER, ROLE_WRITER, ROLE_COMPACTOR };

extern const char *const serve_role_names[];

struct serve_settings {
    struct storage_settings storage;
    struct pyroscope_settings pyroscope;
    struct scrape_settings scrape;
    struct rules_settings rules;
    struct symbol_sources symbols;
    int64_t symbols_wait;
    struct store_options store;
    int64_t retention, retention_size; /* or FLAG_ABSENT */
    int64_t upload_retention;
    const char *limits_file;
    struct server_options server;
    struct ingest_limits ingest;
    struct peers_options peers;
    const char *peer_token_file;
    enum serve_role role;
    bool no_go_fixes;
    size_t memory_limit;
    unsigned threads;
    int64_t shutdown_delay, shutdown_timeout;
    enum log_level log_level;
    enum log_format log_format;
};

static inline bool serve_answers_queries(const struct serve_settings *settings) {
    return settings->role == ROLE_ALL || settings->role == ROLE_QUERIER;
}

static inline bool serve_names_store(const struct serve_settings *settings) {
    return settings->storage.data || settings->storage.bucket;
}

/* Loads the files, and serves until SIGTERM or SIGINT. */
bool serve_run(const struct serve_settings *settings, const struct flag_list *paths,
               struct status *st);
#endif
