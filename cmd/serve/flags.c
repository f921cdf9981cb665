/* What `fornax serve` takes. */
#include "cmd/command.h"
#include "cmd/memory.h"
#include "cmd/operand.h"
#include "cmd/serve/serve.h"
#include "pkg/rpc/tenant.h"

#define AT(member) FLAG_AT(struct serve_settings, member)

#define FIRST_RETENTION (31 * CLOCK_DAY)
enum { LEAST_RETENTION_SIZE = 1 << 20 };

static const struct flag listening_flags[] = {
    {"http", FLAG_TEXT, AT(server.http_address), "HOST:PORT", "127.0.0.1:4040",
     .help = "Connect, gRPC, gRPC-Web, the plain routes and the web page; :4040 is every "
             "interface, and port 0 takes a free one"},
    {"grpc", FLAG_TEXT, AT(server.grpc_address), "HOST:PORT", "127.0.0.1:9095",
     .help = "gRPC, for clients and for peers"},
    {"multi-tenant", FLAG_SWITCH, AT(server.multi_tenant),
     .help = "Keep tenants apart, by the X-Scope-OrgID header"},
    {"auth-file", FLAG_TEXT, AT(server.auth_file), "FILE",
     .help = "Require these credentials, which 'fornax token' makes"},
    {"anonymous-push", FLAG_TEXT, AT(server.anonymous_push), "TENANTS",
     .help = "Yet let anyone push to these tenants, with commas, or to every one with '*'"},
    {"tls-cert", FLAG_TEXT, AT(server.tls_cert), "FILE",
     .help = "Serve TLS on both ports, with this PEM certificate chain"},
    {"tls-key", FLAG_TEXT, AT(server.tls_key), "FILE", .help = "Its private key"},
    {"allowed-hosts", FLAG_TEXT, AT(server.allowed_hosts), "NAMES",
     .help = "More host names by which it may be reached without credentials, with commas"},
    {0},
};

static const struct flag keeping_flags[] = {
    {"retention", FLAG_DURATION, AT(retention), "DURATION", .is_optional = true,
     .help = "Put data older than this in the trash; 0 keeps it for ever. The store remembers it, "
             "and a new one starts with 31d"},
    {"retention-size", FLAG_SIZE, AT(retention_size), "SIZE", .is_optional = true,
     .help = "Delete the oldest blocks of the largest tenants beyond this size; 0 is no limit. The "
             "store remembers it"},
    {"limits-file", FLAG_TEXT, AT(limits_file), "FILE",
     .help =
         "Retention, quotas and label rules for each tenant, as YAML; read again when it changes"},
    {"upload-retention", FLAG_DURATION, AT(upload_retention), "DURATION", "31d",
     .help =
         "A file that is uploaded to the page or to Grafana expires after this long; 0 is never"},
    {"no-go-fixes", FLAG_SWITCH, AT(no_go_fixes),
     .help = "Leave Go's cut stacks and type parameters as they are"},
    {0},
};

static const struct flag naming_flags[] = {
    {"symbols-wait", FLAG_DURATION, AT(symbols_wait), "DURATION", "10s",
     .help =
         "How long a query waits for such files to be fetched and read, before it shows addresses"},
    {0},
};

static const struct flag cluster_flags[] = {
    {"role", FLAG_CHOICE, AT(role), "ROLE", "all", "Which part of a cluster this is",
     .choices = serve_role_names},
    {"peers", FLAG_TEXT, AT(peers.target), "TARGET",
     .help = "The gRPC ports of the queriers that share large queries, this one among them: "
             "dns:///NAME:PORT, or HOST:PORT,..."},
    {"peer-token-file", FLAG_TEXT, AT(peer_token_file), "FILE",
     .help = "Holds a secret with the admin scope, for peers that have an --auth-file"},
    {"peer-token", FLAG_TEXT, AT(peers.client.token), "SECRET",
     .help = "The secret itself. Prefer the variable, as others can see a command line"},
    {"peer-ca", FLAG_TEXT, AT(peers.client.ca_file), "FILE",
     .help = "With --tls-cert, the certificates to trust in place of the system's"},
    {"peer-server-name", FLAG_TEXT, AT(peers.client.server_name), "NAME",
     .help = "What the peers' certificates must name, in place of their address"},
    {"peer-timeout", FLAG_DURATION, AT(peers.patience), "DURATION", "2s", .least = 1,
     .help = "Do a peer's share here once it leaves a health check unanswered this long"},
    {"fanout-samples", FLAG_NUMBER, AT(peers.least_samples), "N", "20000000",
     .help = "A query over fewer samples is not shared"},
    {0},
};

static const struct flag process_flags[] = {
    {"memory-limit", FLAG_SIZE, AT(memory_limit), "SIZE",
     .help = "What the process aims to stay within; by default the cgroup's limit or the "
             "machine's memory"},
    {"threads", FLAG_NUMBER, AT(threads), "N",
     .help = "The cores that queries use; by default all that the process may"},
    {"shutdown-delay", FLAG_DURATION, AT(shutdown_delay), "DURATION", "0s",
     .help = "After SIGTERM, stay unready but serving this long, for load balancers to notice"},
    {"shutdown-timeout", FLAG_DURATION, AT(shutdown_timeout), "DURATION", "20s",
     .help = "Then wait this long for calls to end, before cancelling them"},
    {"log-level", FLAG_CHOICE, AT(log_level), "LEVEL", "info", "The least that is logged",
     .choices = (const char *const[]){"debug", "info", "warn", "error", NULL}},
    {"log-format", FLAG_CHOICE, AT(log_format), "FORMAT", "logfmt", "The form of a log line",
     .choices = (const char *const[]){"logfmt", "json", NULL}},
    {"slow-query", FLAG_DURATION, AT(server.limits.slow_query), "DURATION", "5s",
     .help = "Log queries that take this long; 0 logs none"},
    {0},
};

static const struct flag profile_limit_flags[] = {
    {"max-profile-size", FLAG_SIZE, AT(ingest.profile_bytes), "SIZE", "64MiB",
     .help = "Of one profile, after decompression"},
    {"max-samples", FLAG_NUMBER, AT(ingest.samples), "N", "1000000", .help = "In one profile"},
    {"max-frames", FLAG_NUMBER, AT(ingest.frames), "N", "8192", .help = "In one stack"},
    {"max-labels", FLAG_NUMBER, AT(ingest.labels), "N", "128", .help = "Of one series"},
    {"max-label-size", FLAG_SIZE, AT(ingest.label_bytes), "SIZE", "16KiB",
     .help = "Of a label's name or value"},
    {0},
};

#define LIMIT(member) AT(server.limits.member)
static const struct flag request_limit_flags[] = {
    {"max-request-size", FLAG_SIZE, LIMIT(max_request_size), "SIZE", "128MiB", .least = 1,
     .help = "Of a body, as sent and once decompressed"},
    {"max-header-size", FLAG_SIZE, LIMIT(max_header_size), "SIZE", "64KiB", .least = 1,
     .help = "Of the request line and all headers"},
    {"max-connections", FLAG_NUMBER, LIMIT(max_connections), "N", "10000", .least = 1,
     .help = "On each port"},
    {"max-streams", FLAG_NUMBER, LIMIT(max_streams), "N", .least = 1,
     .help = "Calls at once on one HTTP/2 connection; by default 128, or 8 for each thread if that "
             "is more"},
    {"max-queued", FLAG_NUMBER, LIMIT(max_queued), "N", "1024", .least = 1,
     .help = "Queries that wait for a thread; as many writes may wait"},
    {"read-timeout", FLAG_DURATION, LIMIT(read_timeout), "DURATION", "30s",
     .least = CLOCK_MILLISECOND, .help = "For the headers, and for a pause in a body"},
    {"idle-timeout", FLAG_DURATION, LIMIT(idle_timeout), "DURATION", "2m",
     .least = CLOCK_MILLISECOND, .help = "Between requests, and for a reply that is not read"},
    {"query-timeout", FLAG_DURATION, LIMIT(query_timeout), "DURATION", "2m",
     .help = "Of a query, which a client can only shorten; 0 is none"},
    {0},
};

/* A flag that is not given stays 0, for which the store takes its default. */
static const struct flag tuning_flags[] = {
    {"cache-size", FLAG_SIZE, AT(store.cache_size), "SIZE",
     .help = "Of the cache of blocks; by default a quarter of the memory that is counted"},
    {"head-size", FLAG_SIZE, AT(store.head_size), "SIZE",
     .help = "Seal recent data into a block at this size; by default it follows the memory limit "
             "and the number of services"},
    {"head-age", FLAG_DURATION, AT(store.head_age), "DURATION",
     .help = "Or at this age; by default 5m"},
    {"dead-log-age", FLAG_DURATION, AT(store.dead_log_age), "DURATION",
     .help =
         "A compactor takes over a writer's log at this age; by default three times --head-age"},
    {"settle-time", FLAG_DURATION, AT(store.settle_time), "DURATION",
     .help = "Merge a day whole once it has had no new block for this long; by default 15m"},
    {"grace-period", FLAG_DURATION, AT(store.grace), "DURATION",
     .help = "Keep replaced objects in a bucket this long, for queries under way; by default 10m"},
    {"trash-time", FLAG_DURATION, AT(store.trash_time), "DURATION",
     .help = "Keep expired and unlisted blocks this long, for 'admin undelete'; by default 24h"},
    {"block-size", FLAG_SIZE, AT(store.block_size), "SIZE",
     .help = "Compaction makes no larger block; by default 512MiB"},
    {0},
};

static bool check_peers(struct serve_settings *s, struct status *st) {
    struct peer_options *client = &s->peers.client;
    if (!s->peers.target)
        return true;
    client->tls = s->server.tls_cert;
    const char *mistake = NULL;
    if (!s->storage.bucket && (s->storage.data || !s->pyroscope.bucket))
        mistake = "--peers needs --bucket, as a directory cannot be shared";
    else if (client->token && s->peer_token_file)
        mistake = "give --peer-token or --peer-token-file, not both";
    else if (s->server.auth_file && serve_answers_queries(s) && !client->token &&
             !s->peer_token_file)
        mistake = "with --auth-file, --peers needs --peer-token-file or FORNAX_PEER_TOKEN";
    else if (!client->tls && (client->ca_file || client->server_name))
        mistake = "--peer-ca and --peer-server-name need --tls-cert";
    return mistake ? status_fail(st, STATUS_INVALID_ARGUMENT, "%s", mistake)
                   : peers_check_target(s->peers.target, st);
}

static bool check_anonymous_push(const struct server_options *server, struct status *st) {
    struct auth_grant open = {.tenants = str_from(server->anonymous_push)};
    if (!open.tenants.len)
        return true;
    if (!server->auth_file)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "--anonymous-push needs --auth-file, without which anyone may read too");
    if (!auth_check_tenants(open.tenants, st))
        return status_wrap(st, "--anonymous-push");
    return server->multi_tenant || auth_allows_tenant(&open, STR(DEFAULT_TENANT)) ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "without --multi-tenant, --anonymous-push takes '*' or " DEFAULT_TENANT);
}

static bool check(void *arg, const struct flag_list *paths, struct status *st) {
    struct serve_settings *s = arg;
    s->store.writes = s->role == ROLE_ALL || s->role == ROLE_WRITER;
    s->store.compacts = s->role == ROLE_ALL || s->role == ROLE_COMPACTOR;
    s->storage.remote.read_only = s->role == ROLE_QUERIER;
    s->pyroscope.sole_tenant = s->server.multi_tenant ? NULL : DEFAULT_TENANT;
    s->store.first_policy.age = FIRST_RETENTION;
    s->store.retention = (struct policy_wish){s->retention != FLAG_ABSENT,
                                              s->retention_size != FLAG_ABSENT,
                                              {s->retention, s->retention_size}};
    const char *mistake = NULL;
    if (s->retention_size > 0 && s->retention_size < LEAST_RETENTION_SIZE)
        mistake = "--retention-size must be at least 1MiB; a number without a unit is bytes";
    if (!s->server.tls_cert != !s->server.tls_key)
        mistake = "--tls-cert and --tls-key go together";
    if (paths->len && !s->store.writes)
        mistake = "only the roles all and writer can load files";
    if (s->scrape.targets.len && !s->store.writes)
        mistake = "only the roles all and writer can scrape";
    if (s->scrape.targets.len && !serve_names_store(s) && (paths->len || s->pyroscope.bucket))
        mistake = "beside files or --pyroscope-bucket, --scrape needs --data or --bucket";
    if (s->pyroscope.bucket && !serve_answers_queries(s))
        mistake = "only the roles all and querier can read --pyroscope-bucket";
    if (s->pyroscope.bucket && !serve_names_store(s) &&
        (s->store.retention.has_age || s->store.retention.has_size))
        mistake = "retention is for a store, and does not apply to --pyroscope-bucket";
    if (s->rules.receiver.url && s->pyroscope.bucket && !serve_names_store(s))
        mistake = "beside --pyroscope-bucket, --remote-write-url needs --data or --bucket";
    if (s->memory_limit && s->memory_limit < MEMORY_LEAST_LIMIT)
        mistake = "--memory-limit must be at least 64MiB";
    if (mistake)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "%s", mistake);
    if (serve_answers_queries(s) && !rules_check(&s->rules, st))
        return false;
    return storage_check(&s->storage, st) && pyroscope_check(&s->pyroscope, &s->storage, st) &&
           check_anonymous_push(&s->server, st) && check_peers(s, st) &&
           scrape_check(&s->scrape, s->server.multi_tenant, st) &&
           symbol_sources_check(&s->symbols, st) && operand_check_paths(paths, st);
}

static bool run(const void *settings, const struct flag_list *paths, struct status *st) {
    return serve_run(settings, paths, st);
}

const struct command command_serve = {
    .name = "serve",
    .summary = "Store profiles, and answer Pyroscope's API and call graph queries",
    .description =
        "FILEs are loaded first, each as the service that its base name spells up to the first "
        "dot, and ending now. With FILEs and neither --data nor --bucket, nothing is kept after "
        "exit.\n"
        "Every flag can also be set in the environment: --memory-limit as FORNAX_MEMORY_LIMIT. On "
        "SIGTERM or SIGINT it turns unready, finishes the calls under way, and exits.",
    .examples =
        (const struct example[]){
            {"Look at some profiles", "fornax serve cpu.pb.gz heap.pb.gz"},
            {"Keep profiling a Go program", "fornax serve --scrape api=http://127.0.0.1:6060"},
            {"Stand in for Pyroscope",
             "fornax serve --data /var/lib/fornax --http :4040 --auth-file credentials"},
            {"Answer from the bucket of a running Pyroscope",
             "fornax serve --pyroscope-bucket s3://pyroscope --http 127.0.0.1:4041 --grpc "
             "127.0.0.1:9096"},
            {"One querier of a cluster",
             "fornax serve --bucket s3://profiles/prod --role querier --grpc :9095 "
             "--peers dns:///queriers:9095"},
            {0},
        },
    .arguments = "[FILE...]",
    .most_arguments = ANY_NUMBER,
    .groups =
        (const struct flag_group[]){
            {"Listening", listening_flags, 0, true},
            {"Data", storage_flags, offsetof(struct serve_settings, storage), true},
            {NULL, keeping_flags, 0, true},
            {"Scraping", scrape_flags, offsetof(struct serve_settings, scrape), true},
            {"Metrics from profiles", rules_flags, offsetof(struct serve_settings, rules), true},
            {"Beside Pyroscope", pyroscope_flags, offsetof(struct serve_settings, pyroscope), true},
            {"Native code", symbol_source_flags, offsetof(struct serve_settings, symbols), true},
            {NULL, naming_flags, 0, true},
            {"A cluster", cluster_flags, 0, true},
            {"The process", process_flags, 0, true},
            {"Limits on profiles, where 0 is none", profile_limit_flags, 0, true},
            {"Limits on requests", request_limit_flags, 0, true},
            {"Tuning the store", tuning_flags, 0, true},
            {0},
        },
    .settings_size = sizeof(struct serve_settings),
    .check = check,
    .run = run,
};
