#include "symdb/native/find/debuginfod.h"

#include <stdio.h>
#include <unistd.h>

#include "pkg/base/mem.h"
#include "pkg/rpc/client.h"
#include "pkg/sys/file.h"
#include "pkg/sys/metrics.h"

#define LONGEST_DOWNLOAD (30 * CLOCK_MINUTE)

METRIC(requests, METRIC_COUNTER, "fornax_debuginfod_requests_total",
       "Requests to debuginfod servers, by outcome: found, missing or failed.", "outcome");

struct debuginfod {
    struct debuginfod_options options;
    _Atomic int64_t resting_until[]; /* for each server */
};

static struct client *open_client(const char *url, struct status *st) {
    return client_new(&(struct client_options){.url = url, .timeout = LONGEST_DOWNLOAD}, st);
}

struct debuginfod *debuginfod_new(const struct debuginfod_options *options, struct status *st) {
    for (size_t i = 0; i < options->count; i++) {
        struct client *client = open_client(options->urls[i], st);
        if (!client) {
            status_prefix(st, "--debuginfod-url");
            return NULL;
        }
        client_free(client);
    }
    struct debuginfod *servers =
        mem_array(1, sizeof *servers + options->count * sizeof *servers->resting_until, st);
    if (servers)
        servers->options = *options;
    return servers;
}

void debuginfod_free(struct debuginfod *servers) {
    mem_free(servers);
}

static int ask(struct debuginfod *servers, size_t server, const char *target,
               const struct cancel *cancel, struct status *st) {
    const struct debuginfod_options *options = &servers->options;
    if (clock_steady() < servers->resting_until[server]) {
        status_set(st, STATUS_UNAVAILABLE, "a server that was silent is left alone for now");
        return -1;
    }
    struct client *client = open_client(options->urls[server], st);
    int fd = client ? file_open_temporary(st) : -1;
    struct client_download download = {fd, options->max_size, options->timeout, cancel};
    if (fd >= 0 && !client_download(client, target, &download, st)) {
        (void)close(fd);
        fd = -1;
    }
    client_free(client);
    if (fd < 0 && st->code == STATUS_DEADLINE_EXCEEDED)
        servers->resting_until[server] = clock_steady() + options->timeout;
    const char *failure = fd < 0 && st->code == STATUS_NOT_FOUND ? "missing" : "failed";
    metric_add(&requests, 1, METRIC_LABELS(str_from(fd < 0 ? failure : "found")));
    return fd;
}

/* A server that failed may have the debug file, so no program is taken in its place. */
int debuginfod_fetch(struct debuginfod *servers, const struct build_id *id,
                     const struct cancel *cancel, struct status *st) {
    static const char *const kinds[] = {"debuginfo", "executable"};
    status_set(st, STATUS_NOT_FOUND, "no debuginfod server has it");
    for (size_t kind = 0; kind < COUNT_OF(kinds) && st->code == STATUS_NOT_FOUND; kind++) {
        char target[2 * BUILD_ID_MAX + 32];
        (void)snprintf(target, sizeof target, "/buildid/%s/%s", build_id_format(id).text,
                       kinds[kind]);
        for (size_t i = 0; i < servers->options.count; i++) {
            struct status failure;
            int fd = ask(servers, i, target, cancel, &failure);
            if (fd >= 0)
                return fd;
            if (failure.code != STATUS_NOT_FOUND)
                *st = failure;
        }
    }
    return -1;
}
