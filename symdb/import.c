/* Interning another owner's stacks. */
#include "pkg/base/cancel.h"
#include "symdb/importer.h"

/* Nodes are indexed by a hash of their whole path, and not of their parent's id. That hash is known
 * before any lookup. So a known stack is found with one lookup, and the slots of many stacks can be
 * fetched from memory side by side. */
struct path_hashes {
    VEC_OF(uint64_t); /* states of hash_step, over the locations from the root down */
};

static bool add_node(struct symdb *db, struct stack_node node, uint64_t hash, uint32_t *id,
                     struct status *st) {
    if (!vec_reserve(&db->nodes, 1, st) || !hashindex_add(&db->node_index, hash, db->nodes.len, st))
        return false;
    *id = (uint32_t)db->nodes.len;
    db->nodes.at[db->nodes.len++] = node;
    return true;
}

static bool find_stack(const struct importer *im, struct import_stack stack, uint64_t hash,
                       uint32_t *id) {
    struct hashindex_probe probe = hashindex_probe(&im->db->node_index, hash);
    while (hashindex_next(&probe, id))
        if (importer_is_stack(im, *id, stack))
            return true;
    return false;
}

/* The samples of one profile, on their way in. */
struct sample_import {
    struct importer importer;
    const struct profile *profile;
    const struct shared_callers *callers;
    uint32_t *stacks;         /* by sample: first whether it is wanted, then our id */
    struct import_path *tops; /* by run of callers; the node first tells whether it is wanted */
    struct path_hashes scratch;
};

enum { USUALLY_NEW = 8 }; /* frames of a new stack, at most */

/* Adds what lies below the longest part of the stack that is known. */
static bool intern_stack(struct sample_import *s, struct import_stack stack,
                         struct import_path *out, struct status *st) {
    if (!vec_reserve(&s->scratch, stack.depth, st))
        return false;
    const struct importer *im = &s->importer;
    const uint32_t *locations = im->locations.ids;
    uint64_t *states = s->scratch.at, state = stack.top->state;
    for (size_t i = stack.depth; i--;)
        states[i] = state = hash_step(state, locations[stack.frames[i]]);
    for (size_t i = 1; i < stack.depth && i < USUALLY_NEW; i++)
        hashindex_prefetch(&im->db->node_index, hash_u64(states[i]));
    size_t added = 0;
    uint32_t id = 0;
    for (; added < stack.depth; added++) {
        struct import_stack outer = {stack.frames + added, stack.depth - added, stack.top};
        if (find_stack(im, outer, hash_u64(states[added]), &id))
            break;
    }
    if (added == stack.depth)
        id = stack.top->node;
    while (added--)
        if (!add_node(im->db, (struct stack_node){id, locations[stack.frames[added]]},
                      hash_u64(states[added]), &id, st))
            return false;
    *out = (struct import_path){state, id};
    return true;
}

static bool import_callers(struct sample_import *s, struct status *st) {
    s->tops[0] = (struct import_path){.state = hash_seed};
    for (size_t i = 1; i < s->callers->runs.len; i++) {
        struct caller_run run = s->callers->runs.at[i];
        struct import_stack stack = {s->callers->frames.at + run.first_frame, run.depth, s->tops};
        if (s->tops[i].node && !intern_stack(s, stack, &s->tops[i], st))
            return false;
    }
    return true;
}

/* Takes the samples from *next on that make up one batch. */
static bool import_batch(struct sample_import *s, size_t *next, struct status *st) {
    const struct profile *profile = s->profile;
    struct import_stack stacks[IMPORT_KNOWN_BATCH];
    uint32_t samples[IMPORT_KNOWN_BATCH], found[IMPORT_KNOWN_BATCH];
    size_t count = 0, at = *next;
    for (; count < IMPORT_KNOWN_BATCH && at < profile->samples.len; at++) {
        const struct sample *sample = &profile->samples.at[at];
        if (!s->stacks[at] || !sample->depth) {
            s->stacks[at] = 0;
            continue;
        }
        const uint32_t *frames = profile->frames.at + sample->first_frame;
        __builtin_prefetch(frames);
        __builtin_prefetch(frames + sample->depth - 1);
        samples[count] = (uint32_t)at;
        stacks[count++] = (struct import_stack){frames, sample->depth,
                                                &s->tops[shared_callers_run(s->callers, at)]};
    }
    *next = at;
    importer_find_known(&s->importer, stacks, count, found);
    for (size_t i = 0; i < count; i++) {
        struct import_path path = {.node = found[i]};
        if (!path.node && !intern_stack(s, stacks[i], &path, st))
            return false;
        s->stacks[samples[i]] = path.node;
    }
    return true;
}

static void mark_frames(uint32_t *marks, const uint32_t *frames, size_t first, size_t end) {
#pragma GCC unroll 8
    for (size_t i = first; i < end; i++)
        marks[frames[i]] = 1;
}

/* Most stacks follow each other in `frames`, and are marked in one run. */
static void mark_stacks(uint32_t *marks, const struct profile *profile, const uint32_t *wanted) {
    size_t first = 0, end = 0;
    for (size_t i = 0; i < profile->samples.len; i++) {
        const struct sample *sample = &profile->samples.at[i];
        if (!wanted[i])
            continue;
        if (sample->first_frame != end) {
            mark_frames(marks, profile->frames.at, first, end);
            first = sample->first_frame;
        }
        end = (size_t)sample->first_frame + sample->depth;
    }
    mark_frames(marks, profile->frames.at, first, end);
}

static void mark_callers(const struct sample_import *s) {
    const struct shared_callers *callers = s->callers;
    for (size_t i = 0; i < callers->run_of_sample.len; i++)
        s->tops[callers->run_of_sample.at[i]].node |= s->stacks[i];
    for (size_t i = 1; i < callers->runs.len; i++) {
        struct caller_run run = callers->runs.at[i];
        if (s->tops[i].node)
            mark_frames(s->importer.locations.ids, callers->frames.at, run.first_frame,
                        (size_t)run.first_frame + run.depth);
    }
}

bool symdb_import_joined(struct symdb *db, const struct profile *profile,
                         const struct shared_callers *callers, uint32_t *stacks,
                         struct status *st) {
    static const struct shared_callers none;
    struct sample_import s = {IMPORTER_OF(db, profile), profile, callers ? callers : &none,
                              .stacks = stacks};
    s.tops = mem_array(s.callers->runs.len + 1, sizeof *s.tops, st);
    bool ok = s.tops && importer_start(&s.importer, st);
    if (ok) {
        mark_stacks(s.importer.locations.ids, profile, stacks);
        mark_callers(&s);
        ok = importer_run(&s.importer, st) && import_callers(&s, st);
    }
    for (size_t next = 0; ok && next < profile->samples.len;)
        ok = import_batch(&s, &next, st);
    mem_free(s.tops);
    vec_release(&s.scratch);
    importer_release(&s.importer);
    return ok;
}

bool symdb_import_samples(struct symdb *db, const struct profile *profile, uint32_t *stacks,
                          struct status *st) {
    return symdb_import_joined(db, profile, NULL, stacks, st);
}

static bool intern_node(struct symdb *db, struct stack_node node, uint64_t hash, uint32_t *id,
                        struct status *st) {
    struct hashindex_probe probe = hashindex_probe(&db->node_index, hash);
    while (hashindex_next(&probe, id))
        if (db->nodes.at[*id].parent == node.parent && db->nodes.at[*id].location == node.location)
            return true;
    return add_node(db, node, hash, id, st);
}

bool symdb_import_nodes(struct symdb *db, const struct symdb *from, uint32_t *stacks,
                        struct status *st) {
    struct importer im = IMPORTER_OF(db, from);
    if (!importer_start(&im, st))
        return false;
    const struct stack_node *nodes = from->nodes.at;
    uint32_t *locations = im.locations.ids;
    size_t count = from->nodes.len;
    importer_mark_nodes(&im, from, stacks);
    struct path_hashes hashes = {0};
    bool ok = importer_run(&im, st) && vec_resize(&hashes, count + IMPORT_BATCH, st);
    if (ok)
        hashes.at[0] = hash_seed;
    for (size_t i = 1; ok && i < count; i++)
        hashes.at[i] = hash_step(hashes.at[nodes[i].parent], locations[nodes[i].location]);
    for (size_t i = 1; ok && i < count; i++) {
        hashindex_prefetch(&db->node_index, hash_u64(hashes.at[i + IMPORT_BATCH]));
        struct stack_node node = {stacks[nodes[i].parent], locations[nodes[i].location]};
        ok = (!stacks[i] || intern_node(db, node, hash_u64(hashes.at[i]), &stacks[i], st)) &&
             cancel_poll(cancel_current(), i, st);
    }
    vec_release(&hashes);
    importer_release(&im);
    return ok;
}
