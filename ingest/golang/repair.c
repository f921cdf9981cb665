#include "ingest/golang/repair.h"

/* Appends a longer copy of the sample's stack, as other samples may share the old one. */
static void join(struct profile *profile, struct sample *sample, const struct evidence *evidence,
                 const struct verdicts *verdicts, uint32_t path) {
    uint32_t *first = profile->frames.at + profile->frames.len;
    uint32_t *out =
        mempcpy(first, profile->frames.at + sample->first_frame, sample->depth * sizeof *first);
    for (; path; path = verdicts->paths.at[path].above) {
        uint32_t node = verdicts->paths.at[path].node;
        for (uint32_t i = verdicts->paths.at[path].length; i--;
             node = evidence->nodes.at[node].parent)
            *out++ = evidence->nodes.at[node].location;
    }
    sample->first_frame = (uint32_t)profile->frames.len;
    sample->depth = (uint32_t)(out - first);
    profile->frames.len += sample->depth;
}

static bool join_all(struct profile *profile, const struct cut_stacks *cut,
                     const struct evidence *evidence, const struct verdicts *verdicts,
                     size_t max_depth, struct golang_repairs *out, struct status *st) {
    for (size_t i = 0; i < cut->samples.len; i++) {
        struct sample *sample = &profile->samples.at[cut->samples.at[i]];
        uint32_t path = verdicts->path_of_context.at[evidence->context_of_cut.at[i]];
        size_t depth = sample->depth + verdicts->paths.at[path].depth;
        if (!path || depth > max_depth || depth > UINT32_MAX - profile->frames.len)
            continue;
        if (!vec_reserve(&profile->frames, depth, st))
            return false;
        join(profile, sample, evidence, verdicts, path);
        out->repaired++;
    }
    return true;
}

static bool repair_cut(struct profile *profile, const struct cut_stacks *cut, size_t max_depth,
                       struct golang_repairs *out, struct status *st) {
    struct evidence evidence = {0};
    struct verdicts verdicts = {0};
    bool ok = repair_gather(profile, cut, &evidence, st) && repair_vote(&evidence, &verdicts, st) &&
              join_all(profile, cut, &evidence, &verdicts, max_depth, out, st);
    /* Where the limit is a guess, and no root is ever called, all may well be true roots. */
    out->cut = cut->certain || evidence.witnesses.len ? cut->samples.len : 0;
    vec_release(&evidence.nodes);
    vec_release(&evidence.sites);
    vec_release(&evidence.witnesses);
    vec_release(&evidence.contexts);
    vec_release(&evidence.context_of_cut);
    vec_release(&verdicts.paths);
    vec_release(&verdicts.path_of_context);
    return ok;
}

bool golang_repair(struct profile *profile, size_t max_depth, struct golang_repairs *out,
                   struct status *st) {
    struct cut_stacks cut = {0};
    *out = (struct golang_repairs){0};
    if (!max_depth || max_depth > REPAIR_MAX_DEPTH)
        max_depth = REPAIR_MAX_DEPTH;
    bool ok = repair_find_cut(profile, &cut, st) &&
              (!cut.samples.len || repair_cut(profile, &cut, max_depth, out, st));
    vec_release(&cut.samples);
    mem_free(cut.is_false_root);
    mem_free(cut.is_entry);
    return ok;
}
