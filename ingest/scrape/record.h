/* What the bucket holds of one instance: who scrapes it, its last totals, and the profiles that
 * were made of them. One conditional write replaces all three, so no increase is taken twice, and
 * none that was taken is lost. */
#ifndef SCRAPE_RECORD_H
#define SCRAPE_RECORD_H
#include "ingest/scrape/kind.h"
#include "ingest/totals/history.h"

enum { LEASE_SIZE = 32 }; /* the first bytes of a record */

struct lease {
    uint64_t holder;  /* 0 if it is free */
    uint64_t serial;  /* new with each write */
    int64_t patience; /* another may take it once it has stayed the same this long */
};

struct record { /* {0} is that of an instance which was never scraped */
    struct lease lease;
    struct history histories[KINDS_CUMULATIVE];
    struct buf pending[KINDS_CUMULATIVE]; /* gzipped pprof that the store may lack, or empty */
};

/* In both, damage is STATUS_DATA_LOSS, and a later release's record STATUS_FAILED_PRECONDITION. */
bool lease_read(struct str bytes, struct lease *out, struct status *st);
bool record_read(struct str bytes, struct record *out, struct status *st); /* release either way */

void record_write(const struct record *record, struct buf *out);
void record_release(struct record *record);
#endif
