/* One instance of a target: where its profiles are fetched, and under which labels they are stored.
 * Any thread, each with a fetcher of its own. */
#ifndef SCRAPE_ENDPOINT_H
#define SCRAPE_ENDPOINT_H
#include "ingest/scrape/options.h"
#include "ingest/scrape/target.h"
#include "ingest/scrape/vitals.h"
#include "pkg/rpc/fetch.h"

struct endpoint {
    const struct scrape_options *options; /* borrowed */
    const struct target *target;          /* borrowed */
    const char *address;                  /* of a pod, as in a URL; NULL for the target's host */
    struct hash128 name;                  /* the same in every writer */
    struct labels labels;                 /* without the `__name__` */
    struct vitals vitals;
    struct arena arena;
};

/* It copies `address`. Release it after a failure too. */
bool endpoint_init(struct endpoint *endpoint, const struct scrape_options *options,
                   const struct target *target, const char *address, struct status *st);
void endpoint_release(struct endpoint *endpoint);

struct fetcher *endpoint_new_fetcher(const struct endpoint *endpoint, struct status *st);

/* As fetcher_get, for the page of that kind. `parameter`, such as "debug=1", may be empty. */
bool endpoint_fetch(const struct endpoint *endpoint, struct fetcher *fetcher, enum scrape_kind kind,
                    const char *parameter, int64_t deadline, struct buf *body, struct status *st);

/* A new profile, within the ingester's limits. */
struct profile *endpoint_parse(const struct endpoint *endpoint, struct str body, struct status *st);

/* Whether the tenant's limits leave room for more. Ask before fetching: what has been fetched is
 * stored whatever the rate, or a round's later profiles might never be. */
bool endpoint_admit(const struct endpoint *endpoint, struct status *st);

/* Stores a pprof at `time`, or for 0 at its own. Doing so twice counts once. Only
 * STATUS_UNAVAILABLE is worth another try. */
bool endpoint_store(const struct endpoint *endpoint, enum scrape_kind kind, struct str pprof,
                    int64_t time, struct status *st);
#endif
