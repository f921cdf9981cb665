#include "querier/graph/tally.h"

enum { BATCH = 256 }; /* nodes between checks for room */

bool call_tallies_reserve(struct call_tallies *calls, size_t extra, struct status *st) {
    size_t needed = 2 * (calls->len + extra);
    if (calls->slot_count > needed)
        return true;
    struct call_tallies grown = {.slot_count = 16, .len = calls->len};
    while (grown.slot_count <= needed)
        grown.slot_count *= 2;
    if (!(grown.slots = mem_array(grown.slot_count, sizeof *grown.slots, st)))
        return false;
    for (size_t i = 0; i < calls->slot_count; i++)
        if (calls->slots[i].key)
            *call_tallies_slot(&grown, calls->slots[i].key) = calls->slots[i];
    mem_free(calls->slots);
    *calls = grown;
    return true;
}

void call_tallies_release(struct call_tallies *calls) {
    mem_free(calls->slots);
    *calls = (struct call_tallies){0};
}

static void count_frames(struct tallies *side, const struct tree *tree) {
    const int64_t *self = side->self, *totals = side->totals;
    int64_t x = self[0];
    for (uint32_t i = 1; i < tree->count; x += self[i++]) {
        struct frame_tally *frame = &side->frames[tree->frame[i]];
        tally_add(&frame->total, x, totals[i]);
        frame->self += self[i];
    }
}

static bool count_calls(struct tallies *side, const struct tree *tree, const struct cancel *cancel,
                        struct status *st) {
    const uint32_t *parent = tree->parent, *frame = tree->frame;
    const int64_t *self = side->self, *totals = side->totals;
    int64_t x = self[0];
    for (uint32_t i = 1; i < tree->count;) {
        if (!call_tallies_reserve(&side->calls, BATCH, st) || !cancel_poll(cancel, i - 2, st))
            return false;
        struct call_tallies calls = side->calls; /* a copy stays in registers */
        uint32_t end = tree->count - i > BATCH ? i + BATCH : tree->count;
        for (; i < end; x += self[i++])
            if (parent[i])
                tally_add(call_tallies_at(&calls, call_key(frame[parent[i]], frame[i])), x,
                          totals[i]);
        side->calls = calls;
    }
    return true;
}

bool tallies_count(struct tallies sides[2], const struct tree *tree, enum tally_scope scope,
                   const struct cancel *cancel, struct status *st) {
    sides[0] = (struct tallies){.self = tree->self};
    sides[1] = (struct tallies){.self = tree->baseline};
    for (struct tallies *side = sides; side < sides + 2; side++) {
        if (!(side->frames = mem_array(tree->frame_count, sizeof *side->frames, st)))
            return false;
        if (!side->self)
            continue;
        if (!(side->totals = tree_totals(tree, side->self, st)) || !cancel_check(cancel, st))
            return false;
        count_frames(side, tree);
        /* Most functions have a caller or two. */
        if (scope == TALLY_FRAMES_AND_CALLS &&
            !(call_tallies_reserve(&side->calls, 2 * (size_t)tree->frame_count, st) &&
              count_calls(side, tree, cancel, st)))
            return false;
    }
    return true;
}

void tallies_release(struct tallies sides[2]) {
    for (struct tallies *side = sides; side < sides + 2; side++) {
        mem_free(side->totals);
        mem_free(side->frames);
        call_tallies_release(&side->calls);
        *side = (struct tallies){0};
    }
}
