/* What all the scraping of a process shares. Everything is borrowed. */
#ifndef SCRAPE_OPTIONS_H
#define SCRAPE_OPTIONS_H
#include "ingest/ingester.h"
#include "ingest/scrape/kind.h"
#include "pkg/bucket/bucket.h"

struct scrape_options {
    const struct ingester *ingester;
    struct bucket *bucket; /* the store's */
    int64_t interval;
    int64_t timeout; /* of a round; of a CPU profile, beyond its own length */
    bool wanted[KIND_COUNT];
    const char *ca_file; /* may be NULL */
};
#endif
