/* The labels of events: those of the snapshot sent beside a recording, and the span's. */
#ifndef FORMAT_JFR_LABELS_H
#define FORMAT_JFR_LABELS_H
#include "pkg/model/profile.h"

struct jfr_label_run {
    size_t first, count;
};

struct jfr_snapshot { /* {0} is empty; it borrows the bytes that it was read from */
    struct numtab string_ids, context_ids;
    VEC(struct str) strings;
    VEC(struct jfr_label_run) contexts;
    VEC(struct profile_label) labels; /* of indexes into `strings` */
};

/* Release `out` after a failure too. */
bool jfr_snapshot_read(struct str bytes, struct jfr_snapshot *out, struct status *st);
void jfr_snapshot_release(struct jfr_snapshot *snapshot);

/* An event's fields; 0 for those that it lacks. */
struct jfr_context {
    uint64_t id, span_id, span_name, trace_high, trace_low;
};

/* Gives `sample` the labels of `context`. `copies` remembers which of the snapshot's strings the
 * profile has: start it empty, and keep it with the profile. */
bool jfr_add_labels(const struct jfr_snapshot *snapshot, const struct jfr_context *context,
                    struct profile *profile, struct ids *copies, struct sample *sample,
                    struct status *st);
#endif
