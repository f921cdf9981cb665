/* Flamebearer JSON, single and double: the body of /pyroscope/render and render-diff. */
#ifndef FORMAT_FLAMEBEARER_WRITE_H
#define FORMAT_FLAMEBEARER_WRITE_H
#include "pkg/base/buf.h"
#include "pkg/format/units.h"
#include "pkg/model/flamegraph.h"

struct flamebearer_timeline {
    int64_t start, step; /* seconds */
    const int64_t *samples;
    size_t count;
};

struct flamebearer_group {
    struct str name;
    struct flamebearer_timeline timeline;
};

struct flamebearer_options {
    struct measure measure;
    const struct flamebearer_timeline *timeline; /* NULL is written as null */
    const struct flamebearer_group *groups;      /* likewise; the names are distinct */
    size_t group_count;
};

bool flamebearer_write(const struct flamegraph *graph, const struct flamebearer_options *options,
                       struct buf *out, struct status *st);
#endif
