#include "cmd/serve/rules.h"

#include "pkg/rpc/tenant.h"
#include "pkg/sys/file.h"

#define AT(member) FLAG_AT(struct rules_settings, member)
const struct flag rules_flags[] = {
    {"remote-write-url", FLAG_TEXT, AT(receiver.url), "URL",
     .help = "Evaluate recording rules, and send their metrics to this Prometheus, such as "
             "http://127.0.0.1:9090/api/v1/write"},
    {"remote-write-token-file", FLAG_TEXT, AT(token_file), "FILE", .help = "Holds a bearer token"},
    {"remote-write-token", FLAG_TEXT, AT(token), "SECRET",
     .help = "The token itself. Prefer the variable, as others can see a command line"},
    {"remote-write-username", FLAG_TEXT, AT(receiver.username), "NAME",
     .help = "For basic authentication"},
    {"remote-write-password-file", FLAG_TEXT, AT(password_file), "FILE",
     .help = "Holds its password"},
    {"remote-write-password", FLAG_TEXT, AT(password), "SECRET",
     .help = "The password itself. Prefer the variable"},
    {"remote-write-ca", FLAG_TEXT, AT(receiver.ca_file), "FILE",
     .help = "The certificates to trust, in place of the system's"},
    {"remote-write-tenant", FLAG_TEXT, AT(receiver.tenant), "ID",
     .help = "The X-Scope-OrgID, in place of each rule's tenant"},
    {"rule-interval", FLAG_DURATION, AT(options.interval), "DURATION", "1m",
     .help = "The time that each sample of a metric covers"},
    {"rule-delay", FLAG_DURATION, AT(options.delay), "DURATION", "2m",
     .help = "How long after the end of that time its profiles may arrive"},
    {"rule-catch-up", FLAG_DURATION, AT(options.catch_up), "DURATION", "1h",
     .help = "After an outage, send no sample that is older"},
    {"max-rule-series", FLAG_NUMBER, AT(options.most_series), "N", "10000", .least = 1,
     .help = "Of one rule at one time"},
    {0},
};

static const char *mistake_in_times(const struct rules_options *o) {
    if (o->interval < 100 * CLOCK_MILLISECOND || o->interval > CLOCK_HOUR ||
        o->interval % CLOCK_MILLISECOND)
        return "--rule-interval must be whole milliseconds, from 100ms to 1h";
    if (o->catch_up > CLOCK_DAY)
        return "--rule-catch-up must be at most 24h";
    if (o->delay > o->catch_up - o->interval)
        return "--rule-catch-up must be at least --rule-delay and --rule-interval together";
    return NULL;
}

static const char *mistake_in_secrets(const struct rules_settings *s) {
    int tokens = !!s->token + !!s->token_file, passwords = !!s->password + !!s->password_file;
    if (tokens + passwords > 1)
        return "give only one of --remote-write-token, --remote-write-password and their files";
    if (!s->receiver.username != !passwords)
        return "--remote-write-username and --remote-write-password, or its file, go together";
    return NULL;
}

static bool check_ca(const char *path, struct status *st) {
    struct buf text = {0};
    bool ok = !path || file_read(path, &text, st) || status_wrap(st, "--remote-write-ca");
    buf_release(&text);
    return ok;
}

bool rules_check(struct rules_settings *s, struct status *st) {
    struct remote_write_options *receiver = &s->receiver;
    if (!receiver->url)
        return true;
    const char *mistake = mistake_in_times(&s->options);
    mistake = mistake ? mistake : mistake_in_secrets(s);
    if (mistake)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "%s", mistake);
    if (receiver->tenant && !tenant_check(str_from(receiver->tenant), st))
        return status_wrap(st, "--remote-write-tenant");
    receiver->secret = s->token ? s->token : s->password;
    receiver->secret_file = s->token_file ? s->token_file : s->password_file;
    struct remote_write *trial = remote_write_new(receiver, st);
    bool ok = trial || status_wrap(st, "remote write");
    remote_write_free(trial);
    return ok && check_ca(receiver->ca_file, st);
}

static bool send_samples(void *receiver, struct str tenant, struct str request, struct status *st) {
    return remote_write_send(receiver, tenant, request, st);
}

bool serve_rules_open(struct serve_rules *self, const struct rules_settings *settings,
                      bool multi_tenant, const struct querier *querier, struct bucket *bucket,
                      struct status *st) {
    if (!settings->receiver.url)
        return true;
    self->receiver = remote_write_new(&settings->receiver, st);
    if (!self->receiver)
        return false;
    struct rules_options options = settings->options;
    options.querier = querier;
    options.bucket = bucket;
    options.home_tenant = STR(DEFAULT_TENANT);
    options.multi_tenant = multi_tenant;
    options.send = send_samples;
    options.send_arg = self->receiver;
    self->ruler = ruler_start(&options, st);
    return self->ruler;
}

void serve_rules_close(struct serve_rules *self) {
    ruler_stop(self->ruler);
    remote_write_interrupt(self->receiver);
    ruler_free(self->ruler);
    remote_write_free(self->receiver);
    *self = (struct serve_rules){0};
}
