/* Netflix's nflxprofile. A sample names a node, whose stack is one of three things: its own name
 * (the process) and its list of frames; its chain of parents; or the way down to it through lists
 * of children. In the last two, node 0 is a root that is no part of the others' stacks. */
#include <inttypes.h>
#include <stdio.h>

#include "pkg/format/common/paths.h"
#include "pkg/format/common/reader.h"
#include "pkg/format/nflxprofile/message.h"

/* A sample's cpu, pid and tid. */
struct thread {
    uint64_t numbers[NFLX_VALUE];
};

struct builder {
    const struct format_options *options;
    struct profile *profile;
    struct nflx_message m;
    struct paths paths; /* the first are the nodes, in their order */
    struct ids leaves;  /* of each node, the path at which its samples lie; or PATHS_NONE */
    VEC(struct thread) threads;
    struct hashindex thread_index;
    VEC(struct sample) thread_labels;
};

/* Two doubles, as fields 1 and 2. No other format starts so. Nothing more is checked, so that
 * a damaged file gets this reader's message. */
static bool detect_nflxprofile(struct str bytes) {
    return bytes.len >= 10 && bytes.ptr[0] == 0x09 && bytes.ptr[9] == 0x11;
}

static bool find_node(const struct builder *b, uint64_t id, uint32_t *node, struct status *st) {
    return numtab_find(&b->m.node_ids, id, node) ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "no node has the id %" PRIu64, id);
}

static bool add_node(struct builder *b, const struct nflx_node *node, struct status *st) {
    struct profile_frame frame = {.name = profile_str(b->profile, node->name),
                                  .kind = profile_str(b->profile, node->libtype)};
    if (b->m.flags[NFLX_NODE_STACK]) {
        frame.flags = FUNCTION_IS_PROCESS;
        if (node->pid)
            frame.name = reader_process_name(b->options, node->pid, frame.name);
    }
    uint32_t location, path;
    return profile_add_frame(b->profile, &frame, &location, st) &&
           paths_add(&b->paths, PATHS_NONE, location, &path, st) && vec_push(&b->leaves, path, st);
}

static bool link_frames(struct builder *b, uint32_t index, struct status *st) {
    const struct nflx_node *node = &b->m.nodes.at[index];
    uint32_t *leaf = &b->leaves.at[index];
    for (size_t i = 0; i < node->depth; i++)
        if (!paths_add(&b->paths, *leaf, b->m.frames.at[node->first_frame + i], leaf, st))
            return false;
    return true;
}

static bool link_parent(struct builder *b, uint32_t index, struct status *st) {
    uint32_t parent = b->m.nodes.at[index].parent;
    return !parent || find_node(b, parent, &b->paths.at[index].parent, st);
}

static bool link_children(struct builder *b, uint32_t index, struct status *st) {
    const struct nflx_node *node = &b->m.nodes.at[index];
    for (size_t i = 0; i < node->child_count; i++) {
        uint64_t id = b->m.children.at[node->first_child + i];
        uint32_t child;
        if (!find_node(b, id, &child, st))
            return false;
        uint32_t *parent = &b->paths.at[child].parent;
        if (!id || (*parent != PATHS_NONE && *parent != index))
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "node %" PRIu64 " is reached twice, so this is not a tree", id);
        *parent = index;
    }
    return true;
}

/* After link_children: takes the root out of the stacks, and marks the nodes that it cannot reach.
 * One with children would give them half a stack. */
static bool cut_root(struct builder *b, struct status *st) {
    uint32_t root;
    if (!find_node(b, 0, &root, st))
        return false;
    for (uint32_t i = 0; i < b->m.nodes.len; i++) {
        uint32_t *parent = &b->paths.at[i].parent;
        if (*parent == root) {
            *parent = PATHS_NONE;
        } else if (*parent == PATHS_NONE && i != root) {
            b->leaves.at[i] = PATHS_NONE;
            if (b->m.nodes.at[i].child_count)
                return status_fail(st, STATUS_INVALID_ARGUMENT, "node %" PRIu64 " has no parent",
                                   b->m.node_ids.at[i]);
        }
    }
    return true;
}

static bool add_nodes(struct builder *b, struct status *st) {
    bool (*link)(struct builder *, uint32_t, struct status *) = link_children;
    if (b->m.flags[NFLX_NODE_STACK])
        link = link_frames;
    else if (b->m.flags[NFLX_PARENT])
        link = link_parent;
    for (size_t i = 0; i < b->m.nodes.len; i++)
        if (!add_node(b, &b->m.nodes.at[i], st))
            return false;
    for (uint32_t i = 0; i < b->m.nodes.len; i++)
        if (!link(b, i, st))
            return false;
    return link != link_children || cut_root(b, st);
}

/* Real files claim columns that they do not have. */
static bool has_column(const struct builder *b, size_t column) {
    return b->m.flags[column] && b->m.columns[column].len >= b->m.samples.len;
}

static bool add_labels(struct builder *b, const struct thread *thread, struct status *st) {
    static const char *const names[] = {[NFLX_CPU] = "cpu", [NFLX_PID] = "pid", [NFLX_TID] = "tid"};
    struct sample labels = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char text[24];
        (void)snprintf(text, sizeof text, "%" PRIu64, thread->numbers[i]);
        if (has_column(b, i) &&
            !profile_add_label(b->profile, str_from(names[i]), str_from(text), &labels, st))
            return false;
    }
    return vec_push(&b->thread_labels, labels, st);
}

static bool add_sample(struct builder *b, size_t index, struct status *st) {
    uint64_t id = b->m.samples.at[index];
    uint64_t value = has_column(b, NFLX_VALUE) ? b->m.columns[NFLX_VALUE].at[index] : 0;
    struct thread thread = {0};
    for (size_t i = 0; i < COUNT_OF(thread.numbers); i++)
        thread.numbers[i] = has_column(b, i) ? b->m.columns[i].at[index] : 0;
    uint32_t node, known;
    if (!find_node(b, id, &node, st) ||
        !intern_item(&b->threads, &b->thread_index, &thread, &known, st))
        return false;
    if (known == b->thread_labels.len && !add_labels(b, &thread, st))
        return false;
    if (b->leaves.at[node] == PATHS_NONE)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "node %" PRIu64 " has no parent", id);
    if (value > INT64_MAX)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "its value is more than 2^63");
    struct sample sample = paths_sample(b->leaves.at[node]);
    sample.first_label = b->thread_labels.at[known].first_label;
    sample.label_count = b->thread_labels.at[known].label_count;
    return profile_add_sample(b->profile, sample, (const int64_t[]){1, (int64_t)value}, st);
}

static bool add_samples(struct builder *b, struct status *st) {
    const struct nflx_message *m = &b->m;
    int64_t start, end, offset;
    long double elapsed = 0;
    if (m->deltas.len < m->samples.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "%zu samples have only %zu time deltas",
                           m->samples.len, m->deltas.len);
    if (m->start < 0 || !reader_round(m->start * 1e9L, &start) ||
        !reader_round(m->end * 1e9L, &end))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "a time is out of range");
    if (has_column(b, NFLX_VALUE) && !profile_add_type(b->profile, STR("value"), STR("count"), st))
        return false;
    for (size_t i = 0; i < m->samples.len; i++) {
        elapsed += m->deltas.at[i];
        if (!reader_round(elapsed * 1e9L, &offset))
            return status_fail(st, STATUS_INVALID_ARGUMENT, "sample %zu: a time is out of range",
                               i);
        if (!add_sample(b, i, st) || !vec_push(&b->profile->offsets, offset > 0 ? offset : 0, st))
            return status_wrap(st, "sample %zu", i);
        end = start + offset > end ? start + offset : end;
    }
    reader_set_clock(b->profile, start, end);
    return true;
}

static bool read_nflxprofile(struct str bytes, const struct format_options *options,
                             struct format_result *out, struct status *st) {
    struct builder b = {.options = options};
    b.profile = reader_begin(out, STR("samples"), STR("count"), st);
    bool ok = b.profile && nflx_decode(bytes, b.profile, &b.m, st) && add_nodes(&b, st) &&
              add_samples(&b, st) && paths_resolve(&b.paths, b.profile, options, st);
    nflx_release(&b.m);
    vec_release(&b.paths);
    vec_release(&b.leaves);
    vec_release(&b.threads);
    hashindex_release(&b.thread_index);
    vec_release(&b.thread_labels);
    return ok;
}

const struct format format_nflxprofile = {
    .name = "nflxprofile",
    .detect = detect_nflxprofile,
    .read = read_nflxprofile,
};
