/* Reads the cumulative profiles of an instance, and works out what is new in them. */
#ifndef SCRAPE_INCREASE_H
#define SCRAPE_INCREASE_H
#include "ingest/scrape/endpoint.h"
#include "ingest/scrape/record.h"

struct increase {
    const struct endpoint *endpoint;
    struct fetcher *fetcher;
    int64_t deadline;
    uint64_t mark;      /* of the process that answered last, or 0; it is kept from call to call */
    bool has_forgotten; /* the record was lost, so what has no history may have been counted */

    /* Set by each call. */
    struct status faults[KINDS_CUMULATIVE]; /* STATUS_OK where a profile was made, or not wanted */
    bool has_restarted;
};

/* For each wanted kind, it either adds to the history and makes a pending profile, or changes
 * neither and sets the fault. The record must have none pending. It fails if the instance gave no
 * answer, and then changes nothing of the record. */
bool increase_take(struct increase *increase, struct record *record, struct status *st);
#endif
