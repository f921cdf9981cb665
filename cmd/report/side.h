/* One side of a report: files, or a selection on a server. Either is a source, so the engine reads
 * both alike. */
#ifndef REPORT_SIDE_H
#define REPORT_SIDE_H
#include "pkg/format/types.h"
#include "source/source.h"

struct report_side {
    struct source *source;
    struct selection selection;
    struct profile_type type;
    int64_t period, time; /* for pprof's header; 0 if unknown */
    int64_t duration;     /* of the range, or of all the files end to end */
    double divisor;       /* as in struct profile, for files that are more than one instance's */
    void (*free)(struct report_side *side);
};
#endif
