/* The rounds of one instance: all that is scraped of it but the CPU, by whichever writer holds its
 * lease. One thread at a time. */
#ifndef SCRAPE_ROUND_H
#define SCRAPE_ROUND_H
#include "ingest/scrape/increase.h"
#include "ingest/totals/shelf.h"

struct rounds {
    bool holds; /* the lease, as of the last round */
    /* Private. */
    struct endpoint *endpoint;
    struct shelf *shelf;
    struct shelf_place place;
    struct increase increase;
    uint64_t self;
    uint64_t settled; /* the serial of a record whose pending profiles are known to be stored */
    uint64_t seen;    /* the serial of another's lease */
    int64_t seen_at;  /* when that was first seen, on the steady clock */
};

/* It borrows all three. */
void rounds_init(struct rounds *rounds, struct endpoint *endpoint, struct shelf *shelf,
                 struct fetcher *fetcher);

/* One round, or only a look at the lease if another has that. Failures go to the vitals. */
void rounds_run(struct rounds *rounds);

/* Frees the lease, so that another writer need not wait for it to run out. */
void rounds_end(struct rounds *rounds);
#endif
