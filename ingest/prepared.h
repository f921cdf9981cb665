/* The state of one profile while ingest.c takes it, step by step, to the rows of the store. */
#ifndef INGEST_PREPARED_H
#define INGEST_PREPARED_H
#include <stdatomic.h>

#include "ingest/account.h"
#include "pkg/format/common/allowance.h"
#include "pkg/model/labels.h"
#include "pkg/model/profile.h"
#include "pkg/model/shared_callers.h"

/* Used by one thread at a time. */
struct prepared {
    const struct ingester *ingester;
    struct str tenant;
    const struct label_rules *rules; /* NULL if there are none */
    _Atomic uint64_t *spent;         /* by the whole request; see spend.h */
    struct overdraft *overdraft;     /* likewise, of the demangler */
    struct profile *profile;
    struct ids types;     /* those to be stored */
    struct labels labels; /* that all its series have, sorted */
    struct str session;   /* the value of LABEL_SESSION, which is not among those */
    struct str spy;       /* the value of LABEL_SPY, even if a rule drops it */
    uint64_t lost;        /* a digest of the labels that rules dropped, or 0 */
    VEC(struct store_row) rows;
    struct span *spans;
    struct shared_callers callers; /* that repair has given its stacks */
    struct arena arena;            /* holds what the above point to, unless the item does */
    struct ingest_report report;
    enum ingest_refusal refusal; /* why a step failed */
    struct status *fault;        /* of one that is left out of its request */
};
#endif
