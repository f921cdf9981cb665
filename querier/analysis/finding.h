/* The plain results of findings.h. */
#ifndef ANALYSIS_FINDING_H
#define ANALYSIS_FINDING_H
#include "pkg/model/labels.h"

struct examination {
    struct str tenant, service, type;
    bool is_level;
    double cost;
    uint64_t profiles;
    uint32_t instances;
    const char *cannot_tell; /* a constant; NULL if it could be judged */
    double smallest_share;
};

enum finding_kind { /* these are the API's numbers */
                    FINDING_REGRESSION = 1,
                    FINDING_IMPROVEMENT,
                    FINDING_MOVED,
                    FINDING_OUTLIER,
                    FINDING_LEAK,
};

enum { FINDING_MOST_CALLERS = 5 };

struct finding_caller {
    struct str name;
    double share;
};

struct finding_side {
    struct str selector;
    int64_t start, end; /* Unix milliseconds */
};

struct finding {
    enum finding_kind kind;
    struct examination of;
    struct str function, moved_from;
    bool with_callees;
    int64_t since, until; /* Unix nanoseconds; the second is 0 while it lasts */
    struct labels labels;
    double before, after, margin; /* the last is half of the 95% interval of `after` */
    double cost;
    uint32_t instances;
    struct finding_caller callers[FINDING_MOST_CALLERS];
    size_t caller_count;
    struct finding_side selection, baseline;
};
#endif
