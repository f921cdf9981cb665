/* load [FLAG...] PROFILE...: pushes a workload to any Pyroscope-compatible server at --url, or
 * writes its profiles into --directory. It prints, as JSON, what was taken. */
#include <stdatomic.h>
#include <stdio.h>

#include "pkg/base/clock.h"
#include "pkg/codec/gzip.h"
#include "pkg/codec/wire.h"
#include "pkg/format/pprof/pprof.h"
#include "pkg/rpc/client.h"
#include "pkg/sys/pool.h"
#include "test/bench/workload.h"

struct settings {
    struct workload workload;
    const char *url, *directory;
    unsigned connections, batch, rate, retries, tenants;
    bool gzip;
};

#define AT(member) FLAG_AT(struct settings, member)
static const struct flag flags[] = {
    {"url", FLAG_TEXT, AT(url), .value = "URL"},
    {"directory", FLAG_TEXT, AT(directory), .value = "DIR"},
    {"connections", FLAG_NUMBER, AT(connections), "N", "8", .least = 1},
    {"batch", FLAG_NUMBER, AT(batch), "N", "1", .least = 1}, /* profiles in a request */
    {"rate", FLAG_NUMBER, AT(rate), .value = "N"},           /* profiles a second, at most */
    {"retries", FLAG_NUMBER, AT(retries), .value = "N"},     /* of a request that gets 503 */
    {"tenants", FLAG_NUMBER, AT(tenants), .value = "N"},     /* requests take turns at them */
    {"gzip", FLAG_SWITCH, AT(gzip), .help = "as agents do"},
    {0},
};

struct run {
    const struct settings *settings;
    struct client **clients; /* for each lane */
    int64_t began;
    atomic_llong samples;
    atomic_llong *totals; /* for each service */
};

static bool encode(struct run *run, const struct workload_profile *made, struct buf *out,
                   struct status *st) {
    const struct profile *profile = made->profile;
    int64_t total = 0;
    for (size_t i = 0; i < profile->values.len; i++)
        total += profile->values.at[i];
    run->totals[made->service_number] += total;
    run->samples += (long long)profile->samples.len;
    struct buf plain = {0};
    bool ok = run->settings->gzip
                  ? pprof_write(profile, &plain, st) && gzip_compress(buf_view(&plain), 1, out, st)
                  : pprof_write(profile, out, st);
    buf_release(&plain);
    return ok;
}

static void add_series(struct buf *request, const struct workload_profile *p, struct str pprof) {
    size_t series = wire_begin(request, 1);
    for (size_t i = 0; i < COUNT_OF(p->labels); i++) {
        size_t pair = wire_begin(request, 1);
        wire_put_bytes(request, 1, p->labels[i].name);
        wire_put_bytes(request, 2, p->labels[i].value);
        wire_end(request, pair);
    }
    size_t sample = wire_begin(request, 2);
    wire_put_bytes(request, 1, pprof);
    wire_end(request, sample);
    wire_end(request, series);
}

static bool write_file(const char *directory, size_t number, struct str bytes, struct status *st) {
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%06zu.pb.gz", directory, number);
    FILE *file = fopen(path, "wbe");
    bool ok = file && fwrite(bytes.ptr, 1, bytes.len, file) == bytes.len;
    return (file && fclose(file) == 0 && ok) ||
           status_fail(st, STATUS_UNAVAILABLE, "cannot write %.400s", path);
}

static bool push(struct client *client, struct str request, unsigned retries, struct status *st) {
    struct buf reply = {0};
    bool ok;
    while (!(ok = client_call_raw(client, "/push.v1.PusherService/Push", request, &reply, st)) &&
           st->code == STATUS_UNAVAILABLE && retries--)
        clock_sleep(100 * CLOCK_MILLISECOND);
    buf_release(&reply);
    return ok;
}

/* A client has one tenant, so with --tenants each request gets a new one. */
static bool connect_lane(struct run *run, unsigned lane, size_t batch, struct status *st) {
    const struct settings *s = run->settings;
    struct client_options options = {.url = s->url};
    char tenant[32];
    if (s->tenants) {
        (void)snprintf(tenant, sizeof tenant, "tenant-%zu", batch % s->tenants);
        options.tenant = tenant;
    } else if (run->clients[lane]) {
        return true;
    }
    client_free(run->clients[lane]);
    return (run->clients[lane] = client_new(&options, st)) != NULL;
}

static bool send_batch(void *arg, size_t batch, unsigned lane, struct status *st) {
    struct run *run = arg;
    const struct settings *s = run->settings;
    size_t first = batch * s->batch, end = first + s->batch;
    struct buf request = {0}, pprof = {0};
    if (s->rate)
        clock_sleep(run->began + (int64_t)first * CLOCK_SECOND / s->rate - clock_steady());
    bool ok = true;
    for (size_t n = first; ok && n < end && n < workload_size(&s->workload); n++, pprof.len = 0) {
        struct workload_profile made;
        ok = workload_make(&s->workload, n, &made, st) && encode(run, &made, &pprof, st) &&
             (!s->directory || write_file(s->directory, n, buf_view(&pprof), st));
        if (ok)
            add_series(&request, &made, buf_view(&pprof));
        profile_free(made.profile);
    }
    ok = ok && buf_ok(&request, st) &&
         (!s->url || (connect_lane(run, lane, batch, st) &&
                      push(run->clients[lane], buf_view(&request), s->retries, st)));
    buf_release(&request);
    buf_release(&pprof);
    return ok;
}

static bool report(const struct run *run) {
    const struct workload *workload = &run->settings->workload;
    long long total = 0;
    printf("{\"totals\":[");
    for (unsigned i = 0; i < workload->services; i++) {
        printf("%s%lld", i ? "," : "", (long long)run->totals[i]);
        total += run->totals[i];
    }
    return printf("],\"total\":%lld,\"profiles\":%zu,\"samples\":%lld,\"seconds\":%.3f}\n", total,
                  workload_size(workload), (long long)run->samples,
                  (double)(clock_steady() - run->began) / CLOCK_SECOND) > 0;
}

static bool load(const struct settings *s, struct status *st) {
    size_t profiles = workload_size(&s->workload);
    struct run run = {s, mem_array(s->connections, sizeof *run.clients, st),
                      .began = clock_steady()};
    run.totals = run.clients ? mem_array(s->workload.services, sizeof *run.totals, st) : NULL;
    struct pool *pool = run.totals ? pool_new(s->connections, st) : NULL;
    bool ok = pool && pool_for(pool, (profiles + s->batch - 1) / s->batch, send_batch, &run, st) &&
              report(&run);
    for (unsigned i = 0; run.clients && i < s->connections; i++)
        client_free(run.clients[i]);
    mem_free(run.clients);
    mem_free(run.totals);
    pool_free(pool);
    return ok;
}

int main(int argc, char **argv) {
    const struct flag_group groups[] = {{.flags = flags}, {.flags = workload_flags}, {0}};
    struct settings settings = {0};
    struct flag_list paths = {0};
    struct status st = {0};
    bool ok = flags_parse(groups, &settings, argv + 1, (size_t)argc - 1, &paths, &st) &&
              workload_open(&settings.workload, &paths, &st) && load(&settings, &st);
    if (!ok)
        (void)fprintf(stderr, "load: %s\n", st.message);
    workload_close(&settings.workload);
    vec_release(&paths);
    return !ok;
}
