/* How many profiles or spans of each size there were in each step, for each group of series. */
#ifndef ENGINE_HEATMAP_H
#define ENGINE_HEATMAP_H
#include "querier/engine/grid.h"

enum { HEATMAP_BUCKETS = 20 };

struct heatmap_slot {
    int64_t time; /* milliseconds */
    int32_t counts[HEATMAP_BUCKETS];
    struct exemplar *exemplars; /* if asked for, one for each bucket that is not empty */
    size_t exemplar_count;
};

struct heatmap_series {
    struct labels labels;
    struct heatmap_slot *slots; /* by time; a step with no data has none */
    size_t count;
};

struct heatmap {
    int64_t bounds[HEATMAP_BUCKETS]; /* the lower ones, which all series share */
    struct heatmap_series *series;   /* the fullest first */
    size_t count;
};

/* The result lives in the arena, and its strings end in NUL. */
bool heatmap_make(const struct reader *reader, const struct query *query, struct arena *arena,
                  struct heatmap *out, struct status *st);
#endif
