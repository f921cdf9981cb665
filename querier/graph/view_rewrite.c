#include "querier/graph/view_rewrite.h"
#include "pkg/model/symbols.h"
#include "querier/graph/runtime.h"

#define NO_STEP UINT32_MAX          /* nothing came before */
#define NOISE_STEP (UINT32_MAX - 1) /* what came before was taken out by the runtime */

/* A stack, read up to some frame. */
struct state {
    uint32_t end;     /* its node in the builder, or its passage */
    uint32_t matched; /* names of the call site */
    uint32_t group;   /* nodejs-package: the frame of the current group */
    uint32_t held;    /* middle-out: the step that begins the stack if the next one matches */
    uint8_t marks;
    bool waiting;               /* for middle-out's match */
    bool adapted, held_adapted; /* the next frame, and `held`, follow an arguments adaptor */
};

static bool matches(const struct regex *regex, struct str name) {
    return regex && regex_matches_part(regex, name.ptr, name.len);
}

static unsigned marks_of(const struct view *view, struct str name, struct str real_name) {
    const struct view_options *o = &view->options;
    struct str searched = o->runtime == VIEW_RUNTIME_NODEJS_PACKAGE ? name : real_name;
    return (matches(view->focus, name) ? MARK_FOCUS : 0U) |
           (matches(view->ignore, name) ? MARK_IGNORE : 0U) |
           (matches(view->hide, name) ? MARK_HIDE : 0U) |
           (o->function.len && str_equal(name, o->function) ? MARK_FUNCTION : 0U) |
           (o->middle_out.len && str_contains(searched, o->middle_out) ? MARK_MIDDLE : 0U);
}

static struct frame as_shown(const struct rewrite *r, struct frame frame) {
    bool keeps_marks = r->goal == REWRITE_BY_NAME || r->goal == REWRITE_BY_LINE;
    frame.flags &= keeps_marks ? FRAME_IS_INFERRED : 0U;
    if (r->goal == REWRITE_FILTER || r->goal == REWRITE_BY_NAME)
        return (struct frame){.name = frame.name, .flags = frame.flags};
    if (r->view->options.ignore_kind)
        frame.kind = STR("");
    if (r->goal == REWRITE_FOR_D3 && !frame.file.len)
        frame.line = 0;
    return frame;
}

static bool is_left_out(const struct view *view, const struct frame *frame) {
    return view->options.as_recorded && frame->flags & FRAME_IS_INFERRED;
}

/* Go's runtime is taken out before the leaf is chosen, or most stacks would lose their one frame.
 */
static bool skips_go_leaves(const struct view_options *o) {
    return o->package_name && o->runtime == VIEW_RUNTIME_GO;
}

static bool add_step(struct rewrite *r, struct frame frame, struct status *st) {
    const struct view_options *o = &r->view->options;
    struct step step = {.real_name = frame.name};
    if (is_left_out(r->view, &frame))
        return vec_push(&r->steps, ((struct step){.marks = MARK_UNRECORDED}), st);
    if (!skips_go_leaves(o))
        step.traits = runtime_rewrite(o->runtime, &frame, &r->scratch);
    if (!buf_ok(&r->scratch, st) || !cancel_check(r->cancel, st))
        return false;
    if (o->package_name || o->runtime)
        frame.name = str_trim(frame.name);
    step.name = frame.name;
    step.marks = marks_of(r->view, step.name, step.real_name);
    if (step.traits & RUNTIME_NOISE) /* gone before the later steps look */
        step.marks &= MARK_MIDDLE;
    frame = as_shown(r, frame);
    bool needs_frame = r->goal != REWRITE_FILTER || o->runtime == VIEW_RUNTIME_NODEJS_PACKAGE;
    return (!o->runtime || arena_str(&r->names, step.name, &step.name, st)) &&
           (!needs_frame || tree_builder_frame(&r->builder, &frame, &step.frame, st)) &&
           vec_push(&r->steps, step, st);
}

static bool enter_passage(struct rewrite *r, uint32_t *end, uint32_t step, bool adapted,
                          struct status *st) {
    struct passage passage = {.parent = *end, .step = step, .adapted = adapted};
    if (!numtab_intern(&r->passage_keys, numtab_pair(passage.parent, step << 1 | adapted), end, st))
        return false;
    return ++*end < r->passages.len ||
           (tree_builder_child(&r->builder, r->passages.at[passage.parent].node,
                               r->steps.at[step].frame, &passage.node, st) &&
            vec_push(&r->passages, passage, st));
}

/* Appends a frame to the stack as the view gives it. */
static bool emit(struct rewrite *r, struct state *state, uint32_t index, bool adapted,
                 struct status *st) {
    const struct view_options *o = &r->view->options;
    const struct step *step = &r->steps.at[index];
    state->marks |= (uint8_t)(step->marks & MARK_FUNCTION);
    if (state->matched < o->call_site_len && !str_equal(step->name, o->call_site[state->matched++]))
        state->marks |= MARK_IGNORE;
    if (r->goal == REWRITE_FILTER || state->marks & MARK_IGNORE)
        return true;
    if (r->loose) {
        struct tree *loose = r->loose;
        loose->parent[loose->count] = state->end;
        loose->frame[loose->count] = step->frame;
        loose->self[loose->count] = 0;
        state->end = loose->count++;
        return true;
    }
    uint32_t end = state->end;
    bool ok = r->passages.len ? enter_passage(r, &end, index, adapted, st)
                              : tree_builder_child(&r->builder, end, step->frame, &end, st);
    state->end = end;
    return ok;
}

/* Reads a stack's next frame. */
static bool advance(struct rewrite *r, struct state *state, uint32_t index, struct status *st) {
    const struct step *step = &r->steps.at[index];
    bool noise = step->traits & RUNTIME_NOISE, adapted = state->adapted;
    if (step->marks & MARK_UNRECORDED)
        return true;
    if (r->view->options.runtime == VIEW_RUNTIME_NODEJS_PACKAGE) {
        if (noise || step->frame == state->group)
            return true;
        state->group = step->frame;
    }
    state->adapted = noise;
    state->marks |= (uint8_t)(step->marks & (MARK_FOCUS | MARK_IGNORE));
    if (step->marks & MARK_HIDE)
        return true;
    if (state->waiting) {
        if (!(step->marks & MARK_MIDDLE) || state->held == NOISE_STEP) {
            state->held = noise ? NOISE_STEP : index;
            state->held_adapted = adapted;
            return true;
        }
        state->waiting = false;
        if (state->held != NO_STEP && !emit(r, state, state->held, state->held_adapted, st))
            return false;
    }
    return noise || emit(r, state, index, adapted, st);
}

static bool is_kept(const struct rewrite *r, const struct state *state) {
    const struct view_options *o = &r->view->options;
    return state->marks == marks_needed(o) && state->matched == o->call_site_len;
}

static bool add_value(struct rewrite *r, uint32_t end, int64_t value, struct status *st) {
    if (r->loose) {
        r->loose->self[end] += value;
        r->loose->total += value;
        return true;
    }
    if (!value)
        return true;
    if (!r->passages.len)
        return tree_builder_add(&r->builder, end, value, st);
    r->passages.at[end].self += value;
    return tree_builder_add(&r->builder, r->passages.at[end].node, value, st);
}

/* The stack of the source's `node` ends in `state`. */
static bool finish(struct rewrite *r, const struct state *state, uint32_t node, struct status *st) {
    bool counted = is_kept(r, state) && (!r->admitted || r->admitted[node]);
    if (r->goal != REWRITE_FILTER)
        return add_value(r, state->end, r->source->self[node] * counted, st);
    r->counted[node] = counted;
    return true;
}

static bool ends_a_stack(const struct rewrite *r, uint32_t node) {
    return r->goal == REWRITE_FILTER || r->source->self[node];
}

struct visit {
    uint32_t node;
    struct state state;
};

/* Flattened, so that the state stays in registers. A leaf leaves nothing on the path. */
__attribute__((flatten)) static bool read_forward(struct rewrite *r, struct state start,
                                                  struct status *st) {
    const uint32_t *parent = r->source->parent, *frame = r->source->frame, count = r->source->count;
    VEC(struct visit) path = {0};
    bool ok = vec_push(&path, ((struct visit){0, start}), st);
    for (uint32_t i = 1; ok && i < count; i++) {
        while (path.at[path.len - 1].node != parent[i])
            path.len--;
        struct state state = path.at[path.len - 1].state;
        ok = advance(r, &state, frame[i], st) && finish(r, &state, i, st) &&
             cancel_poll(r->cancel, i, st) &&
             (i + 1 == count || parent[i + 1] != i ||
              vec_push(&path, ((struct visit){i, state}), st));
    }
    vec_release(&path);
    return ok;
}

static bool read_inverted(struct rewrite *r, struct state start, struct status *st) {
    const struct tree *tree = r->source;
    for (uint32_t i = 1; i < tree->count; i++) {
        if (!ends_a_stack(r, i))
            continue;
        struct state state = start;
        for (uint32_t at = i; at && !(state.marks & MARK_IGNORE); at = tree->parent[at])
            if (!advance(r, &state, tree->frame[at], st) || !cancel_poll(r->cancel, ++r->work, st))
                return false;
        if (!finish(r, &state, i, st))
            return false;
    }
    return true;
}

/* Reads the pieces of a leaf's name as a whole stack. */
static bool read_package(struct rewrite *r, struct str name, struct str kind, struct state *state,
                         struct status *st) {
    struct frame piece = {.kind = kind};
    struct str path, rest;
    str_cut(name, ';', &path, &rest);
    uint32_t first = (uint32_t)r->steps.len;
    for (bool more = true; more;) {
        more = str_cut(path, '/', &piece.name, &path);
        if (!add_step(r, piece, st))
            return false;
    }
    uint32_t last = (uint32_t)r->steps.len - 1;
    for (uint32_t i = 0; i <= last - first; i++)
        if (!advance(r, state, r->view->options.invert ? last - i : first + i, st))
            return false;
    return true;
}

/* What the stacks of one leaf become. */
struct package {
    struct state state;
    int64_t value;
};

struct packages {
    VEC_OF(struct package);
    struct numtab keys; /* the leaf's frame, and the one that gives the kind */
    struct recent {
        uint32_t giver, package; /* the second plus 1 */
    } * of_leaf;
};

static struct package *find_package(struct rewrite *r, struct packages *known, uint32_t leaf,
                                    uint32_t giver, struct state start, struct status *st) {
    struct recent *recent = &known->of_leaf[leaf];
    if (recent->package && recent->giver == giver)
        return &known->at[recent->package - 1];
    const struct frame *frames = r->source->frames;
    uint32_t id;
    if (!cancel_step(0, st) || !numtab_intern(&known->keys, numtab_pair(leaf, giver), &id, st) ||
        (id == known->len && !(read_package(r, frames[leaf].name, frames[giver].kind, &start, st) &&
                               vec_push(known, ((struct package){.state = start}), st))))
        return NULL;
    *recent = (struct recent){giver, id + 1};
    return &known->at[id];
}

/* For each node, the frame of the innermost node above or at it that is not of Go's runtime, or
 * else that of the outermost. */
static uint32_t *find_go_leaves(const struct tree *tree, struct status *st) {
    uint32_t *leaves = mem_array_raw(tree->count, sizeof *leaves, st);
    for (uint32_t i = 1; leaves && i < tree->count; i++) {
        bool is_skipped = tree->parent[i] && runtime_is_go(tree->frames[tree->frame[i]].name);
        leaves[i] = is_skipped ? leaves[tree->parent[i]] : tree->frame[i];
    }
    return leaves;
}

/* The pieces take the kind of the stack's process, if it names one, and else that of its leaf. */
static bool read_packages(struct rewrite *r, struct state start, struct status *st) {
    const struct tree *tree = r->source;
    struct packages known = {.of_leaf = mem_array(tree->frame_count, sizeof *known.of_leaf, st)};
    bool skips = skips_go_leaves(&r->view->options), in_process = false;
    uint32_t *go_leaves = skips ? find_go_leaves(tree, st) : NULL;
    bool ok = known.of_leaf && (!skips || go_leaves);
    for (uint32_t i = 1, outermost = 0; ok && i < tree->count; i++) {
        uint32_t leaf = skips ? go_leaves[i] : tree->frame[i];
        if (!tree->parent[i])
            in_process = tree->frames[outermost = leaf].flags & FUNCTION_IS_PROCESS;
        struct package *package =
            find_package(r, &known, leaf, in_process ? outermost : leaf, start, st);
        if (!package)
            ok = false;
        else if (r->goal == REWRITE_FILTER)
            ok = finish(r, &package->state, i, st);
        else if (!r->admitted || r->admitted[i])
            package->value += tree->self[i];
    }
    for (const struct package *at = known.at; ok && at < known.at + known.len; at++)
        ok = !is_kept(r, &at->state) || add_value(r, at->state.end, at->value, st);
    numtab_release(&known.keys);
    mem_free(known.of_leaf);
    mem_free(go_leaves);
    vec_release(&known);
    return ok;
}

/* Once all steps are known. A match of middle-out may bring its caller with it. */
static bool start_loose(struct rewrite *r, struct status *st) {
    const struct tree *source = r->source;
    size_t most = (size_t)source->count + 1;
    for (uint32_t i = 1; r->view->options.middle_out.len && i < source->count; i++)
        most += (r->steps.at[source->frame[i]].marks & MARK_MIDDLE) != 0;
    uint32_t *ranks = mem_array_raw(r->builder.frames.len + 1, sizeof *ranks, st);
    bool ok = ranks && (r->loose = tree_new(most, r->builder.frames.len, st)) &&
              tree_builder_frames(&r->builder, ranks, r->loose, st);
    for (struct step *step = r->steps.at; ok && step < r->steps.at + r->steps.len; step++)
        step->frame = step->marks & MARK_UNRECORDED ? 0 : ranks[step->frame];
    if (ok)
        r->loose->order = TREE_LOOSE;
    mem_free(ranks);
    return ok;
}

static bool read_stacks(struct rewrite *r, struct status *st) {
    const struct view_options *o = &r->view->options;
    r->builder.cancel = r->cancel;
    if (r->goal == REWRITE_FOR_D3 && o->runtime == VIEW_RUNTIME_NODEJS &&
        !vec_resize(&r->passages, 1, st))
        return false;
    for (uint32_t i = 0; !o->package_name && i < r->source->frame_count; i++)
        if (!add_step(r, r->source->frames[i], st)) /* so a frame's id is its step */
            return false;
    bool groups = o->runtime == VIEW_RUNTIME_NODEJS_PACKAGE;
    if (groups && !add_step(r, (struct frame){.name = STR(RUNTIME_NATIVE_GROUP)}, st))
        return false;
    if (!o->package_name && !o->invert && r->goal != REWRITE_FOR_D3) {
        if (r->goal != REWRITE_FILTER && !start_loose(r, st))
            return false;
        if (!groups && !o->middle_out.len)
            return rewrite_plainly(r, st);
    }
    struct state start = {.group = NO_STEP, .held = NO_STEP, .waiting = o->middle_out.len > 0};
    if (!finish(r, &start, 0, st) ||
        (groups && !advance(r, &start, (uint32_t)r->steps.len - 1, st)))
        return false;
    if (o->package_name)
        return read_packages(r, start, st);
    return o->invert ? read_inverted(r, start, st) : read_forward(r, start, st);
}

static bool admit_by_frames(struct rewrite *r, struct status *st) {
    const struct tree *tree = r->source;
    const struct frame_filter *filter = r->view->frame_filter;
    uint64_t *of_node = mem_array((size_t)tree->count + tree->frame_count, sizeof *of_node, st);
    if (!of_node)
        return false;
    uint64_t *of_frame = of_node + tree->count;
    bool ok = true;
    for (uint32_t i = 0; ok && i < tree->frame_count; i++) {
        if (!is_left_out(r->view, &tree->frames[i]))
            of_frame[i] = frame_filter_marks(filter, tree->frames[i].name);
        ok = cancel_check(r->cancel, st);
    }
    r->admitted[0] = false;
    for (uint32_t i = 1; ok && i < tree->count; i++) {
        of_node[i] = of_node[tree->parent[i]] | of_frame[tree->frame[i]];
        r->admitted[i] &= frame_filter_passes(filter, of_node[i]);
    }
    mem_free(of_node);
    return ok;
}

static bool admit_by_inverted_site(struct rewrite *r, struct status *st) {
    struct view inverted = *r->view;
    inverted.options.invert = true;
    inverted.options.call_site = inverted.inverted_site;
    inverted.options.call_site_len = inverted.inverted_site_len;
    inverted.options.function = STR("");
    struct rewrite filter = {.view = &inverted,
                             .source = r->source,
                             .goal = REWRITE_FILTER,
                             .cancel = r->cancel,
                             .counted = r->admitted};
    bool ok = read_stacks(&filter, st);
    rewrite_release(&filter);
    return ok;
}

bool rewrite_run(struct rewrite *r, struct status *st) {
    const struct view *view = r->view;
    if (view->frame_filter || view->inverted_site_len) {
        if (!(r->admitted = mem_array_raw(r->source->count, sizeof *r->admitted, st)))
            return false;
        memset(r->admitted, true, r->source->count);
    }
    return (!view->inverted_site_len || admit_by_inverted_site(r, st)) &&
           (!view->frame_filter || admit_by_frames(r, st)) && read_stacks(r, st);
}

struct tree *rewrite_finish(struct rewrite *r, struct status *st) {
    struct tree *loose = r->loose;
    r->loose = NULL;
    return loose ? loose : tree_builder_finish(&r->builder, NULL, st);
}

void rewrite_release(struct rewrite *r) {
    tree_free(r->loose);
    mem_free(r->admitted);
    tree_builder_release(&r->builder);
    vec_release(&r->steps);
    vec_release(&r->passages);
    numtab_release(&r->passage_keys);
    arena_release(&r->names);
    buf_release(&r->scratch);
}
