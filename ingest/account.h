/* What operators see of the write path: metrics, and the log of refusals. Any thread. */
#ifndef INGEST_ACCOUNT_H
#define INGEST_ACCOUNT_H
#include "ingest/ingester.h"

/* What was done to the profiles. Counts are added to it. */
struct ingest_report {
    uint64_t samples;
    uint64_t dropped_negative;     /* sums of equal samples; their other values stay */
    uint64_t dropped_bad_location; /* samples */
    uint64_t stacks_cut;           /* samples whose stacks Go cut short */
    uint64_t stacks_repaired;      /* those of them that got their callers back */
};

/* Whether there were samples, and none of them could be kept. */
static inline bool ingest_report_is_loss(const struct ingest_report *report) {
    return !report->samples && (report->dropped_negative || report->dropped_bad_location);
}

/* The refusal for that: STATUS_INVALID_ARGUMENT, with what was dropped. Gives false. */
bool ingest_report_refuse(const struct ingest_report *report, struct status *st);

void ingest_report_add(struct ingest_report *total, const struct ingest_report *one);

/* Appends a line for people on each kind of thing that was dropped. */
void ingest_report_write_drops(const struct ingest_report *report, struct buf *notes);

/* Counts one profile that was stored. */
void account_accepted(struct str service, const struct ingest_report *one);

enum ingest_refusal {
    INGEST_MALFORMED, /* the request or the profile cannot be read */
    INGEST_BAD_LABELS,
    INGEST_BAD_TIME,    /* outside the window */
    INGEST_OVER_LIMIT,  /* of struct ingest_limits */
    INGEST_OVER_QUOTA,  /* of the tenant: STATUS_FAILED_PRECONDITION */
    INGEST_TOO_HEAVY,   /* for the memory limit, however idle the server is */
    INGEST_UNAVAILABLE, /* no fault of the client's: storage or memory */
};

/* Counts a refused request by service and reason, and logs `st` at a bounded rate. Gives false.
 * A reader's STATUS_OUT_OF_RANGE becomes STATUS_INVALID_ARGUMENT, names --max-profile-size and is
 * INGEST_OVER_LIMIT; a code that does not blame the client is INGEST_UNAVAILABLE, and for a client
 * becomes STATUS_UNAVAILABLE. A request that ran out of memory which it had mostly to itself is
 * INGEST_TOO_HEAVY, and that is STATUS_RESOURCE_EXHAUSTED. */
bool ingest_refuse(const struct ingester *ingester, struct str tenant, struct str service,
                   enum ingest_refusal reason, struct status *st);
#endif
