/* A sample that is read a line at a time from what Go's runtime prints. */
#ifndef FORMAT_GOLANG_RECORD_H
#define FORMAT_GOLANG_RECORD_H
#include "pkg/model/profile.h"

struct go_record { /* the rest starts zeroed */
    struct profile *profile;
    struct sample sample;
    struct ids stack; /* leaf first */
    struct buf name, value;
};

/* Splits "/src/main.go:12". */
bool go_record_parse_place(struct str text, struct str *file, int64_t *line);

/* Appends a caller, under the name that it has once a binary profile is stored. */
bool go_record_frame(struct go_record *record, struct profile_frame frame, struct status *st);

/* An empty value adds none. */
bool go_record_label(struct go_record *record, struct str name, struct str value,
                     struct status *st);

/* Adds the labels at the start of `text`, as in {"a":"b", "c":"d"}, as far as they are sound. */
bool go_record_labels(struct go_record *record, struct str text, struct status *st);

/* Adds the sample to the profile, and starts the next. */
bool go_record_finish(struct go_record *record, const int64_t *values, struct status *st);

void go_record_release(struct go_record *record);
#endif
