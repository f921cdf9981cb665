/* From the labels that were sent to the labels of a series. Results lie in the item's arena. */
#ifndef INGEST_SERIES_H
#define INGEST_SERIES_H
#include "ingest/prepared.h"

/* Sets the item's `labels`: those of the request, then the profile's own, then a default service.
 * The tenant's rules are applied. If they drop any label, `session` becomes a digest that covers
 * those too, so that senders which differ only in dropped labels stay apart. */
bool series_common_labels(struct prepared *item, struct labels request, struct status *st);

/* The labels of a sample's series: the common ones and `extra`, renamed and checked. The caller has
 * left out of `extra` those that the rules drop, and LABEL_SAMPLE_LABELS names the rest. The labels
 * that follow from a sample type are not yet among them. The array is put in `scratch`. */
bool series_sample_labels(struct prepared *item, const struct profile_label *extra, size_t count,
                          struct arena *scratch, struct labels *out, struct status *st);

/* Both steps at once, outside a write: the labels that a profile is stored under, but for those of
 * its samples and its types. `rules` may be NULL. The result borrows from all the arguments. */
bool series_stored_labels(const struct ingester *ingester, const struct label_rules *rules,
                          struct profile *profile, struct labels request, struct arena *arena,
                          struct labels *out, struct status *st);

/* A result of series_sample_labels, with the labels derived from it and a sample type. */
bool series_type_labels(struct prepared *item, struct labels series, uint32_t type,
                        struct labels *out, struct status *st);
#endif
