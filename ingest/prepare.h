/* The steps that take one item from a reader's profile to the rows of the store. */
#ifndef INGEST_PREPARE_H
#define INGEST_PREPARE_H
#include <stdatomic.h>

#include "ingest/ingest.h"

/* One item on its way. One thread at a time. */
struct prepared {
    const struct ingester *ingester;
    _Atomic uint64_t *spent; /* by the whole request; see spend.h */
    struct profile *profile;
    struct ids types;     /* those to be stored */
    struct labels labels; /* that all its series have, sorted */
    VEC(struct store_row) rows;
    struct span *spans;
    struct arena arena; /* holds what the above point to, unless the item does */
    struct ingest_report report;
    enum ingest_refusal refusal; /* why a step failed */
};

/* normalize.c */
bool normalize_strings(struct profile *profile, struct status *st);
bool normalize_mappings(struct prepared *item, struct status *st);

/* series.c: the labels of series. Results lie in the arena. */

/* Sets `labels`: those of the request, then the profile's own, then a default service. */
bool prepare_common_labels(struct prepared *item, struct labels request, struct status *st);

/* The common labels and `extra`, relabelled and checked, without those that are derived. */
bool prepare_sample_labels(struct prepared *item, const struct profile_label *extra, size_t count,
                           struct labels *out, struct status *st);

/* A result of prepare_sample_labels, with the labels derived from it and a sample type. */
bool prepare_type_labels(struct prepared *item, struct labels series, uint32_t type,
                         struct labels *out, struct status *st);

/* rows.c: groups the `count` listed samples by series and time, into `rows` and `spans`. */
bool rows_build(struct prepared *item, const uint32_t *samples, size_t count, struct status *st);
#endif
