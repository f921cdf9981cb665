#include "ingest/golang/repair.h"

/* Most stacks of a service leave no doubt after a few frames. A first pass that looks no further,
 * at some of the samples, takes those cheaply, and leaves the long comparisons for the rest. */
static const struct pass quick_pass = {
    .reach = 3, .samples = 4096, .percent = 99, .max_depth = REPAIR_MAX_CUT_DEPTH};

static const struct pass full_pass = {.reach = REPAIR_MAX_CUT_DEPTH,
                                      .samples = UINT32_MAX,
                                      .percent = 75,
                                      .stops_at_entries = true,
                                      .max_depth = REPAIR_MAX_DEPTH};

struct repair {
    struct profile *profile;
    struct shared_callers *callers;
    struct cut_stacks cut;
};

static bool add_run(struct shared_callers *callers, const struct frame_tree *tree,
                    const struct verdicts *verdicts, uint32_t path, struct status *st) {
    struct ids *frames = &callers->frames;
    struct caller_run run = {(uint32_t)frames->len, verdicts->paths.at[path].depth};
    if (!vec_reserve(frames, run.depth, st) || !vec_push(&callers->runs, run, st))
        return false;
    for (; path; path = verdicts->paths.at[path].above) {
        uint32_t node = verdicts->paths.at[path].node;
        for (uint32_t i = verdicts->paths.at[path].length; i--; node = tree->nodes.at[node].parent)
            frames->at[frames->len++] = tree->nodes.at[node].location;
    }
    return true;
}

/* Leaves in `cut` only the stacks that stay cut. */
static bool join_all(struct repair *r, const struct frame_tree *tree,
                     const struct verdicts *verdicts, size_t max_depth, struct status *st) {
    struct shared_callers *callers = r->callers;
    struct cut_stacks *cut = &r->cut;
    uint32_t *runs = mem_array(verdicts->paths.len, sizeof *runs, st); /* by path; 0 until made */
    bool ok = runs != NULL;
    size_t left = 0;
    memset(cut->is_false_root, false, r->profile->locations.len);
    for (size_t i = 0; ok && i < cut->samples.len; i++) {
        uint32_t index = cut->samples.at[i], path = verdicts->path_of_cut.at[i];
        const struct sample *sample = &r->profile->samples.at[index];
        size_t depth = sample->depth + verdicts->paths.at[path].depth;
        if (!path || depth > max_depth || depth > UINT32_MAX - callers->frames.len) {
            cut->samples.at[left++] = index;
            cut->is_false_root[repair_root(r->profile, sample)] = true;
            continue;
        }
        if (!runs[path]) {
            runs[path] = (uint32_t)callers->runs.len;
            ok = add_run(callers, tree, verdicts, path, st);
        }
        callers->run_of_sample.at[index] = runs[path];
    }
    cut->samples.len = left;
    mem_free(runs);
    return ok;
}

static bool run_pass(struct repair *r, const struct pass *pass, size_t max_depth,
                     struct status *st) {
    struct frame_tree tree = {0};
    struct evidence evidence = {0};
    struct verdicts verdicts = {0};
    if (!max_depth || max_depth > pass->max_depth)
        max_depth = pass->max_depth;
    bool ok = frame_tree_build(&tree, r->profile, r->callers, &r->cut, pass, st) &&
              repair_gather(&evidence, r->profile, &r->cut, &tree, pass, st) &&
              repair_vote(&evidence, pass, &verdicts, st) &&
              join_all(r, &tree, &verdicts, max_depth, st);
    r->cut.certain |= evidence.witnesses.len > 0;
    frame_tree_release(&tree);
    repair_release_evidence(&evidence);
    vec_release(&verdicts.paths);
    vec_release(&verdicts.path_of_cut);
    return ok;
}

/* This comes last, since a pass knows a witness by its locations. */
static bool mark_inferred(struct profile *profile, struct ids *frames, struct status *st) {
    uint32_t *copies = mem_array(profile->locations.len, sizeof *copies, st); /* 0 until made */
    bool ok = copies != NULL;
    for (size_t i = 0; ok && i < frames->len; i++) {
        uint32_t *copy = &copies[frames->at[i]];
        ok = *copy || profile_add_inferred(profile, frames->at[i], copy, st);
        frames->at[i] = *copy;
    }
    mem_free(copies);
    return ok;
}

/* The quick pass pays where the cut stacks are many, or where most of their frames are nearer the
 * leaf than any false root, and so stay out of its tree. That is estimated from some evenly spaced
 * stacks. */
static bool quick_pass_pays(const struct repair *r) {
    enum { MANY = 512, ENOUGH = 32 };
    const struct ids *cut = &r->cut.samples;
    if (cut->len >= MANY)
        return true;
    size_t all = 0, saved = 0;
    for (size_t i = 0; i < cut->len; i += 1 + cut->len / ENOUGH) {
        const struct sample *sample = &r->profile->samples.at[cut->at[i]];
        const uint32_t *frame = r->profile->frames.at + sample->first_frame;
        for (all += sample->depth; !r->cut.is_false_root[*frame]; frame++)
            saved++;
    }
    return 2 * saved > all;
}

static bool run_passes(struct repair *r, size_t max_depth, struct status *st) {
    if (!vec_resize(&r->callers->runs, 1, st) ||
        !vec_resize(&r->callers->run_of_sample, r->profile->samples.len, st))
        return false;
    if (quick_pass_pays(r) && !run_pass(r, &quick_pass, max_depth, st))
        return false;
    if (r->cut.samples.len && !run_pass(r, &full_pass, max_depth, st))
        return false;
    return mark_inferred(r->profile, &r->callers->frames, st);
}

bool golang_repair(struct profile *profile, size_t max_depth, struct shared_callers *callers,
                   struct golang_repairs *out, struct status *st) {
    struct repair r = {.profile = profile, .callers = callers};
    bool ok = repair_find_cut(profile, &r.cut, st);
    size_t found = r.cut.samples.len;
    if (ok && found)
        ok = run_passes(&r, max_depth, st);
    *out = (struct golang_repairs){.cut = r.cut.certain ? found : 0,
                                   .repaired = found - r.cut.samples.len};
    vec_release(&r.cut.samples);
    mem_free(r.cut.is_false_root);
    mem_free(r.cut.is_entry);
    return ok;
}
