#include "pkg/format/common/paths.h"

#include <inttypes.h>

enum { LEAST_FRAME_LIMIT = 1 << 20 };

/* What is known of a node. */
struct walk {
    uint32_t length; /* nodes from it to its root; 0 until measured */
    uint32_t first_frame, depth;
    bool counted, written;
};

bool paths_add(struct paths *paths, uint32_t parent, uint32_t location, uint32_t *node,
               struct status *st) {
    if (paths->len >= PATHS_MAX_FRAMES)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the tree has more than %u nodes",
                           PATHS_MAX_FRAMES);
    *node = (uint32_t)paths->len;
    return vec_push(paths, ((struct path){parent, location}), st);
}

/* Climbs only as far as the first node that is measured, so all calls together take linear time. */
static bool measure(const struct paths *paths, struct walk *walks, uint32_t node,
                    struct status *st) {
    uint32_t length = 0, at = node;
    for (; at != PATHS_NONE && !walks[at].length; at = paths->at[at].parent)
        if (++length > paths->len)
            return status_fail(st, STATUS_INVALID_ARGUMENT, "the nodes form a cycle, not a tree");
    length += at == PATHS_NONE ? 0 : walks[at].length;
    for (; node != at; node = paths->at[node].parent)
        walks[node].length = length--;
    return true;
}

bool paths_check_frames(uint64_t frames, const struct format_options *options, struct status *st) {
    uint64_t limit =
        options->max_bytes < LEAST_FRAME_LIMIT ? LEAST_FRAME_LIMIT : options->max_bytes;
    if (!options->max_bytes || limit > PATHS_MAX_FRAMES)
        limit = PATHS_MAX_FRAMES;
    return frames <= limit || status_fail(st, STATUS_INVALID_ARGUMENT,
                                          "the stacks of the tree have %" PRIu64
                                          " frames in all; the limit is %" PRIu64,
                                          frames, limit);
}

static bool reserve_frames(const struct paths *paths, struct walk *walks, struct profile *profile,
                           const struct format_options *options, struct status *st) {
    uint64_t frames = 0;
    for (size_t i = 0; i < profile->samples.len; i++) {
        uint32_t node = profile->samples.at[i].first_frame;
        if (walks[node].counted)
            continue;
        if (!measure(paths, walks, node, st))
            return false;
        walks[node].counted = true;
        frames += walks[node].length;
    }
    return paths_check_frames(frames, options, st) && vec_reserve(&profile->frames, frames, st);
}

static void write_stack(const struct paths *paths, uint32_t node, struct walk *walk,
                        struct ids *frames) {
    walk->first_frame = (uint32_t)frames->len;
    for (; node != PATHS_NONE; node = paths->at[node].parent)
        if (paths->at[node].location != PATHS_NONE)
            frames->at[frames->len++] = paths->at[node].location;
    walk->depth = (uint32_t)frames->len - walk->first_frame;
    walk->written = true;
}

bool paths_resolve(const struct paths *paths, struct profile *profile,
                   const struct format_options *options, struct status *st) {
    struct walk *walks = mem_array(paths->len, sizeof *walks, st);
    bool ok = walks && reserve_frames(paths, walks, profile, options, st);
    for (size_t i = 0; ok && i < profile->samples.len; i++) {
        struct sample *sample = &profile->samples.at[i];
        struct walk *walk = &walks[sample->first_frame];
        if (!walk->written)
            write_stack(paths, sample->first_frame, walk, &profile->frames);
        sample->first_frame = walk->first_frame;
        sample->depth = walk->depth;
    }
    mem_free(walks);
    return ok;
}
