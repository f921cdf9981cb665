/* A GHC time and allocation report, which both its text and its JSON form are read into. */
#ifndef FORMAT_GHC_REPORT_H
#define FORMAT_GHC_REPORT_H
#include "pkg/format/common/paths.h"

#define GHC_TITLE STR("Time and Allocation Profiling Report")

/* Of one cost centre stack itself, without its children. */
struct ghc_costs {
    int64_t ticks, bytes, entries;
};

struct ghc_report {
    struct profile *profile;
    struct paths paths;
    VEC(struct ghc_costs) costs; /* one for each path */
    struct ghc_costs total;      /* as the header tells it */
    int64_t tick_nanoseconds;
    int64_t end_seconds; /* Unix time, or 0 */
    bool estimated;      /* from percentages */
    struct buf name;     /* scratch */
};

bool ghc_read_text(struct str text, struct ghc_report *report, struct buf *notes,
                   struct status *st);
bool ghc_read_json(struct str text, struct ghc_report *report, struct status *st);

/* The location of a cost centre. `source` is a span such as "Main.hs:(7,1)-(8,22)". */
bool ghc_add_centre(struct ghc_report *report, struct str module, struct str label,
                    struct str source, uint32_t *location, struct status *st);

/* From text that starts "Sun Aug  6 14:50 2023". No zone is given, so it is taken for UTC. */
void ghc_set_date(struct ghc_report *report, struct str text);
#endif
