#include "querier/graph/tally.h"

#include "pkg/base/size.h"
#include "querier/graph/inference.h"

enum { CALLER_BATCHES = 64, MOST_LANES = 8 }; /* the threads share the batches */

static bool count_frames(const struct forest *forest, const struct forest_side *side,
                         struct tallies *out, struct status *st) {
    struct frame_tally *frames = out->frames = mem_array(forest->frame_count, sizeof *frames, st);
    const uint32_t *frame = side->tree->frame, *named = side->frames, *ends = side->ends;
    const int64_t *x = side->x;
    for (uint32_t i = 1, count = side->tree->count; frames && i < count; i++) {
        struct frame_tally *tally = &frames[named[frame[i]]];
        tally->self += x[i + 1] - x[i];
        tally_add(&tally->total, x[i], x[ends[i]]);
    }
    return frames != NULL;
}

/* A large tree has nearly as many distinct calls as nodes, which is too many to look up. So the
 * nodes are sorted by their callers. One caller is counted at a time, and each reuses the same
 * array, which has a tally for every callee. */
struct callers {
    const struct forest *forest;
    const struct forest_side *side;
    uint32_t *nodes; /* by caller, and then in preorder; those at the top come first */
    uint32_t *ends;  /* of each caller's nodes, from [1]; [0] ends those at the top */
    struct callee {
        struct tally tally;
        int64_t most;    /* from any caller */
        uint32_t caller; /* whose calls the tally has */
    } * callees;         /* for each lane, one for each frame */
    struct main_calls *main_calls;
};

static bool sort_by_caller(struct callers *c, struct status *st) {
    const struct tree *tree = c->side->tree;
    const uint32_t *parent = tree->parent, *frame = tree->frame, *named = c->side->frames;
    uint32_t count = tree->count, frames = c->forest->frame_count, *next, *nodes;
    if (!(nodes = c->nodes = mem_array_raw(count, sizeof *nodes, st)) ||
        !(next = c->ends = mem_array((size_t)frames + 1, sizeof *next, st)))
        return false;
    for (uint32_t i = 1; i < count; i++)
        next[parent[i] ? named[frame[parent[i]]] + 1 : 0]++;
    for (uint32_t i = 0, start = 0; i <= frames; i++) {
        start += next[i];
        next[i] = start - next[i];
    }
    for (uint32_t i = 1; i < count; i++)
        nodes[next[parent[i] ? named[frame[parent[i]]] + 1 : 0]++] = i;
    return true;
}

static void count_callees(const struct callers *c, uint32_t caller, struct callee *callees) {
    enum { AHEAD = 32 };
    const struct forest_side *side = c->side;
    const uint32_t *frame = side->tree->frame, *named = side->frames, *ends = side->ends;
    const uint32_t *nodes = c->nodes, last = side->tree->count - 2;
    const int64_t *x = side->x;
    int64_t out = 0;
    for (uint32_t i = c->ends[caller], end = c->ends[caller + 1]; i < end; i++) {
        uint32_t node = nodes[i], to = named[frame[node]];
        uint32_t soon = nodes[i + AHEAD < last ? i + AHEAD : last];
        __builtin_prefetch(&frame[soon]);
        __builtin_prefetch(&ends[soon]);
        __builtin_prefetch(&x[soon + 1]);
        struct callee *callee = &callees[to];
        int64_t keep = -(int64_t)(callee->caller == caller);
        struct tally tally = {callee->tally.sum & keep, callee->tally.counted_to & keep};
        tally_add(&tally, x[node], x[ends[node]]);
        int64_t sum = to == caller ? 0 : tally.sum;
        *callee = (struct callee){tally, sum > callee->most ? sum : callee->most, caller};
        out = sum > out ? sum : out;
    }
    c->main_calls[caller].out = out;
}

static bool count_batch(void *arg, size_t batch, unsigned lane, struct status *st) {
    (void)st;
    const struct callers *c = arg;
    size_t frames = c->forest->frame_count;
    for (size_t i = frames * batch / CALLER_BATCHES; i < frames * (batch + 1) / CALLER_BATCHES; i++)
        count_callees(c, (uint32_t)i, c->callees + lane * frames);
    return true;
}

static bool find_main_calls(struct callers *c, struct tallies *out, struct status *st) {
    size_t frames = c->forest->frame_count,
           lanes = size_min(pool_cores(c->forest->pool), MOST_LANES);
    if (!(c->main_calls = out->main_calls = mem_array(frames, sizeof *c->main_calls, st)) ||
        !(c->callees = mem_array(lanes * frames, sizeof *c->callees, st)) ||
        !pool_for_lanes(c->forest->pool, (unsigned)lanes, CALLER_BATCHES, count_batch, c, st))
        return false;
    for (size_t lane = 0; lane < lanes; lane++) {
        for (size_t i = 0; i < frames; i++) {
            int64_t most = c->callees[lane * frames + i].most, *in = &c->main_calls[i].in;
            *in = most > *in ? most : *in;
        }
    }
    return true;
}

struct counting {
    const struct forest *forest;
    struct tallies *sides;
    size_t caller_count;
    struct callers callers[2];
};

/* The longer passes come first. */
static bool run_pass(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    struct counting *c = arg;
    if (i < c->caller_count)
        return sort_by_caller(&c->callers[i], st);
    i -= c->caller_count;
    return !c->forest->sides[i].tree ||
           count_frames(c->forest, &c->forest->sides[i], &c->sides[i], st);
}

bool tallies_count(struct tallies sides[FOREST_SIDES], const struct forest *forest, bool main_calls,
                   struct status *st) {
    struct counting c = {forest, .sides = sides};
    size_t first = forest->sides[FOREST_REPAIRED].tree ? FOREST_REPAIRED : FOREST_OWN;
    memset(sides, 0, FOREST_SIDES * sizeof *sides);
    for (size_t i = 0; main_calls && i < COUNT_OF(c.callers) && forest->sides[first + i].tree; i++)
        c.callers[c.caller_count++] = (struct callers){forest, .side = &forest->sides[first + i]};
    bool ok = pool_for(forest->pool, c.caller_count + FOREST_SIDES, run_pass, &c, st);
    for (size_t i = 0; i < c.caller_count; i++) {
        ok = ok && find_main_calls(&c.callers[i], &sides[first + i], st);
        mem_free(c.callers[i].nodes);
        mem_free(c.callers[i].ends);
        mem_free(c.callers[i].callees);
    }
    return ok;
}

bool tallies_list(const struct tallies sides[FOREST_SIDES], uint32_t frame_count, struct ids *out,
                  struct status *st) {
    if (!vec_resize(out, frame_count, st))
        return false;
    uint32_t *frames = out->at, count = 0;
    for (size_t side = 0; side < FOREST_SIDES; side++) {
        const struct frame_tally *tallies = sides[side].frames;
        for (uint32_t i = 0; tallies && i < frame_count; i++)
            frames[i] |= tallies[i].total.sum != 0;
    }
    for (uint32_t i = 0; i < frame_count; i++) {
        uint32_t is_used = frames[i];
        frames[count] = i;
        count += is_used;
    }
    out->len = count;
    return true;
}

struct cost tallies_cost(const struct tallies sides[FOREST_SIDES], uint32_t frame) {
    struct frame_tally of[FOREST_SIDES] = {0};
    for (size_t side = 0; side < FOREST_SIDES; side++)
        if (sides[side].frames)
            of[side] = sides[side].frames[frame];
    return (struct cost){
        of[FOREST_OWN].self,
        of[FOREST_OWN].total.sum,
        of[FOREST_BASELINE].self,
        of[FOREST_BASELINE].total.sum,
        inference_added(of[FOREST_OWN].total.sum, of[FOREST_REPAIRED].total.sum),
        inference_added(of[FOREST_BASELINE].total.sum, of[FOREST_BASELINE_REPAIRED].total.sum)};
}

void tallies_release(struct tallies sides[FOREST_SIDES]) {
    for (struct tallies *side = sides; side < sides + FOREST_SIDES; side++) {
        mem_free(side->frames);
        mem_free(side->main_calls);
        *side = (struct tallies){0};
    }
}
