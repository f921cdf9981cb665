/* An instance is one sender of profiles, such as a pod, as far as labels can tell. Its own series
 * has a row for each of its profiles. What its samples' labels split off lies in further series,
 * which have LABEL_SAMPLE_LABELS. */
#ifndef MODEL_INSTANCE_H
#define MODEL_INSTANCE_H
#include "pkg/base/buf.h"
#include "pkg/base/hash.h"
#include "pkg/model/labels.h"

/* The same for all series of one instance and type, and in every process. */
struct hash128 instance_key(struct str tenant, struct labels labels);

/* Tells apart the series of one instance too. For its own series it is the instance's key. */
struct hash128 instance_series_key(struct str tenant, struct labels labels);

/* Makes `out` a value of LABEL_SAMPLE_LABELS: the names that `common` lacks, but for `except`. */
void instance_list_labels(struct labels labels, struct labels common, struct str except,
                          struct buf *out);

/* Whether a value of LABEL_SAMPLE_LABELS has that name. */
bool instance_lists_label(struct str sample_labels, struct str name);

/* An instance's witness is the series that tells when it was there: its own, or if that was
 * deleted, the one with the most rows. Keys settle a tie, so the order of reading does not matter.
 */
struct instance_witness {
    bool is_own;
    uint64_t rows;
    struct hash128 series_key;
};

bool instance_is_better_witness(struct instance_witness a, struct instance_witness b);
#endif
