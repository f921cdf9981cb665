#include "cmd/serve/scrape.h"

#include <errno.h>
#include <unistd.h>

#include "pkg/base/clock.h"

#define AT(member) FLAG_AT(struct scrape_settings, member)
const struct flag scrape_flags[] = {
    {"scrape", FLAG_LIST, AT(targets), "NAME=URL",
     .help = "Fetch the profiles of the service NAME from a Go program's http://HOST:PORT, or from "
             "every address of dns://HOST:PORT. With --multi-tenant, write TENANT:NAME=URL"},
    {"scrape-interval", FLAG_DURATION, AT(options.interval), "DURATION", "15s",
     .help = "How often"},
    {"scrape-timeout", FLAG_DURATION, AT(options.timeout), "DURATION", "10s",
     .help = "For one round of an instance, and for a CPU profile beyond its length"},
    {"scrape-profiles", FLAG_TEXT, AT(profiles), "KINDS", "cpu,heap,goroutine,mutex,block",
     .help = "Which ones"},
    {"scrape-ca", FLAG_TEXT, AT(options.ca_file), "FILE",
     .help = "The certificates to trust for https targets, in place of the system's"},
    {0},
};

static bool read_targets(const struct scrape_settings *settings, bool multi_tenant,
                         struct targets *out, struct status *st) {
    for (size_t i = 0; i < settings->targets.len; i++)
        if (!targets_add(out, str_from(settings->targets.at[i]), multi_tenant, st))
            return status_wrap(st, "--scrape");
    return true;
}

static bool check_duration(const char *flag, int64_t duration, struct status *st) {
    return (duration >= 10 * CLOCK_MILLISECOND && duration <= CLOCK_DAY) ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "%s must be from 10ms to 24h", flag);
}

bool scrape_check(struct scrape_settings *settings, bool multi_tenant, struct status *st) {
    struct scrape_options *options = &settings->options;
    if (!kind_read_list(str_from(settings->profiles), options->wanted, st))
        return status_wrap(st, "--scrape-profiles");
    if (!check_duration("--scrape-interval", options->interval, st) ||
        !check_duration("--scrape-timeout", options->timeout, st))
        return false;
    if (options->ca_file && access(options->ca_file, R_OK) != 0)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "--scrape-ca: %s: %s", options->ca_file,
                           strerror(errno));
    struct targets targets = {0};
    bool ok = read_targets(settings, multi_tenant, &targets, st);
    targets_release(&targets);
    return ok;
}

bool serve_scrape_open(struct serve_scrape *self, const struct scrape_settings *settings,
                       bool multi_tenant, const struct ingester *ingester, struct bucket *bucket,
                       struct status *st) {
    if (!settings->targets.len)
        return true;
    struct scrape_options options = settings->options;
    options.ingester = ingester;
    options.bucket = bucket;
    if (!read_targets(settings, multi_tenant, &self->targets, st))
        return false;
    self->scraper = scraper_start(&options, &self->targets, st);
    return self->scraper || status_wrap(st, "--scrape");
}

void serve_scrape_close(struct serve_scrape *self) {
    scraper_free(self->scraper);
    targets_release(&self->targets);
}
