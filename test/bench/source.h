/* A real profile that generated ones draw their stacks from. Once made, many threads may use it. */
#ifndef BENCH_SOURCE_H
#define BENCH_SOURCE_H
#include "pkg/format/format.h"

struct source {
    struct format_result file;
    const struct profile *profile;
    /* Walker's alias table: sample i is drawn with chance keep[i] / 2^32, and otherwise other[i].
     */
    struct ids keep, other;
};

/* Its samples weigh as their last value. Release it either way. */
bool source_read(struct source *source, const char *path, struct status *st);
void source_release(struct source *source);

uint32_t source_draw(const struct source *source, uint64_t *seed);

/* One stack of a new profile: a sample's, with `leaf` below it unless that is NO_LEAF. */
struct draw {
    uint32_t sample, leaf;
    int64_t value;
};

#define NO_LEAF UINT32_MAX

/* A CPU profile of those stacks with symbol tables of its own, in order of first use. It borrows
 * the source's strings. */
struct profile *source_excerpt(const struct source *source, const struct draw *draws, size_t count,
                               struct status *st);
#endif
