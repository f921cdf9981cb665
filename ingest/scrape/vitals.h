/* What operators see of one instance: its metrics, and a line in the log when a profile begins to
 * fail and when it works again. Any thread. */
#ifndef SCRAPE_VITALS_H
#define SCRAPE_VITALS_H
#include <pthread.h>

#include "ingest/scrape/kind.h"

struct vitals {
    struct str service, instance; /* borrowed */
    /* Private. */
    pthread_mutex_t lock;
    enum { VITALS_UNTRIED, VITALS_GOOD, VITALS_FAILING, VITALS_TOLD } kinds[KIND_COUNT];
    uint64_t last_told; /* a digest of the message */
};

void vitals_init(struct vitals *vitals, struct str service, struct str instance);

/* `fault` is NULL for a success. One that is STATUS_CANCELLED is passed over. */
void vitals_note(struct vitals *vitals, enum scrape_kind kind, const struct status *fault);

/* For the lookup of a name, which stands as an instance that is down while that fails. */
void vitals_note_lookup(struct vitals *vitals, const struct status *fault);

/* It is gone, or another writer's. */
void vitals_forget(struct vitals *vitals);
#endif
