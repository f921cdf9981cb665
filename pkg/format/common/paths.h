/* Stacks for formats that hold a tree. A reader adds nodes, adds samples that name a node, and
 * then has each such node spelled out as a stack, once. {0} is empty. */
#ifndef FORMAT_COMMON_PATHS_H
#define FORMAT_COMMON_PATHS_H
#include "pkg/format/format.h"

#define PATHS_NONE UINT32_MAX

/* A small tree can spell a huge number of frames, so all the stacks of a profile together may have
 * this many. With `max_bytes`, the limit is what a pprof of that size could hold. */
#define PATHS_MAX_FRAMES (1U << 28)

struct path {
    uint32_t parent;   /* any node, earlier or later; or PATHS_NONE */
    uint32_t location; /* or PATHS_NONE, for a node that is no frame */
};

struct paths {
    VEC_OF(struct path);
};

bool paths_add(struct paths *paths, uint32_t parent, uint32_t location, uint32_t *node,
               struct status *st);

/* A sample at `node`. It has no stack until paths_resolve. */
static inline struct sample paths_sample(uint32_t node) {
    return (struct sample){.first_frame = node};
}

/* For a file of several profiles: fails if `frames`, of all together, are beyond that limit. */
bool paths_check_frames(uint64_t frames, const struct format_options *options, struct status *st);

/* Gives every sample of `profile` its stack. A cycle is bad input. */
bool paths_resolve(const struct paths *paths, struct profile *profile,
                   const struct format_options *options, struct status *st);
#endif
