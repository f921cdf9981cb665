/* What the bucket holds of one set of labels under which cumulative profiles are pushed. One thread
 * at a time. */
#ifndef TOTALS_SENDER_H
#define TOTALS_SENDER_H
#include "ingest/totals/history.h"
#include "ingest/totals/shelf.h"
#include "pkg/model/selection.h"

struct sender { /* {0} with a place is ready to be loaded */
    struct shelf_place place;
    struct history history;
    int64_t first, last; /* the times at which its profiles are stored; 0 if there are none */
};

/* The same for labels that differ only in their order or their route. */
bool sender_name(struct str tenant, struct labels labels, struct hash128 *out, struct status *st);

/* A damaged object is logged, and counts as none. */
bool sender_load(struct shelf *shelf, struct sender *sender, struct status *st);

void sender_note_time(struct sender *sender, int64_t time);

/* It keeps what another writer has saved since it was loaded. */
bool sender_save(struct shelf *shelf, struct sender *sender, struct str tenant,
                 struct labels labels, struct status *st);

/* Removes the senders of which the selection has every profile. */
bool senders_forget(struct shelf *shelf, const struct selection *selection, struct status *st);
#endif
