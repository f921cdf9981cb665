/* Where one side of a report comes from: files, or a selection on a server. */
#ifndef REPORT_SOURCE_H
#define REPORT_SOURCE_H
#include "cmd/report/types.h"
#include "pkg/model/profile.h"
#include "querier/graph/view.h"

struct source {
    struct profile_type type;
    int64_t period, time; /* for pprof's header; 0 if unknown */
    int64_t duration;     /* of the range, or of all the files end to end */

    /* The uncut sum. With `view` not NULL, as it shows it; `options` are what it was made from. */
    struct tree *(*tree)(struct source *source, const struct view *view,
                         const struct view_options *options, enum tree_detail detail,
                         struct status *st);
    /* The uncut sum by location, with one sample type. */
    struct profile *(*profile)(struct source *source, struct status *st);
    void (*free)(struct source *source);
};

#endif
