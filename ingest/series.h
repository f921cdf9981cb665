/* From the labels that were sent to the labels of a series. Results lie in the item's arena. */
#ifndef INGEST_SERIES_H
#define INGEST_SERIES_H
#include "ingest/prepared.h"

/* Sets `labels`: those of the request, then the profile's own, then a default service. The rules
 * apply to them. If they take any away, `session` tells of those too, so that senders stay apart.
 */
bool series_common_labels(struct prepared *item, struct labels request, struct status *st);

/* The common labels and `extra`, which has none that the rules drop, relabelled and checked,
 * without those that are derived. LABEL_SAMPLE_LABELS names those that came from `extra`. The array
 * is put in `scratch`. */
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
