/* A real profile that generated ones draw their stacks from. Once made, many threads may use it. */
#ifndef BENCH_ORIGIN_H
#define BENCH_ORIGIN_H
#include "pkg/format/format.h"

struct origin {
    struct format_result file;
    const struct profile *profile;
    /* Walker's alias table: slot i gives sample i with chance keep[i] / 2^32, else other[i]. */
    struct ids keep, other;
};

/* A sample's weight is its last value. Release the origin even if this fails. */
bool origin_read(struct origin *origin, const char *path, struct status *st);
void origin_release(struct origin *origin);

uint32_t origin_draw(const struct origin *origin, uint64_t *seed);

/* One stack of a new profile: a sample's, with `leaf` below it unless that is NO_LEAF. */
struct draw {
    uint32_t sample, leaf;
    int64_t value;
};

#define NO_LEAF UINT32_MAX

/* A CPU profile of those stacks with symbol tables of its own, in order of first use. It borrows
 * the origin's strings. */
struct profile *origin_excerpt(const struct origin *origin, const struct draw *draws, size_t count,
                               struct status *st);
#endif
