/* Pyroscope's TREE bytes: nodes in preorder, and nothing else. A node is the length of its name,
 * the name, its self value and the number of its children; the numbers are varints. The first node
 * is a root with no name. */
#include "pkg/base/cursor.h"
#include "pkg/format/common/paths.h"
#include "pkg/format/common/reader.h"

struct node {
    struct str name;
    uint64_t self, children;
};

/* A node whose children are being read. */
struct open_node {
    uint32_t path;
    uint64_t children_left;
};

struct tree_reader {
    struct profile *profile;
    struct paths paths;
    VEC(struct open_node) open;
};

static bool next_node(struct cursor *c, struct node *node) {
    return cursor_sized(c, &node->name) && cursor_varint(c, &node->self) &&
           node->self <= INT64_MAX && cursor_varint(c, &node->children) &&
           node->children <= c->left;
}

static bool check(struct str bytes, struct status *st) {
    struct cursor c = cursor_over(bytes);
    struct node node;
    if (bytes.len && bytes.ptr[0])
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the tree's root has a name");
    for (uint64_t awaited = bytes.len > 0; awaited; awaited += node.children - 1) {
        size_t offset = bytes.len - c.left;
        if (awaited > c.left || !next_node(&c, &node))
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "the tree is cut off or damaged at byte %zu", offset);
    }
    return !c.left ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "%zu bytes follow the end of the tree", c.left);
}

static bool detect_tree(struct str bytes) {
    struct status ignored;
    return check(bytes, &ignored);
}

static bool add_node(struct tree_reader *r, const struct node *node, struct status *st) {
    uint32_t parent = PATHS_NONE, location = PATHS_NONE, path;
    if (r->open.len) {
        struct open_node *top = &r->open.at[r->open.len - 1];
        parent = top->path;
        r->open.len -= !--top->children_left;
        if (!reader_frame(r->profile, node->name, &location, st))
            return false;
    }
    int64_t self = (int64_t)node->self;
    if (!paths_add(&r->paths, parent, location, &path, st))
        return false;
    if (self && !profile_add_sample(r->profile, paths_sample(path), &self, st))
        return false;
    if (!node->children)
        return true;
    return vec_push(&r->open, ((struct open_node){path, node->children}), st);
}

static bool read_tree(struct str bytes, const struct format_options *options,
                      struct format_result *out, struct status *st) {
    struct tree_reader r = {.profile = reader_begin(out, STR("samples"), STR("count"), st)};
    struct cursor c = cursor_over(bytes);
    bool ok = r.profile && check(bytes, st);
    for (struct node node; ok && next_node(&c, &node);)
        ok = add_node(&r, &node, st);
    if (ok)
        ok = paths_resolve(&r.paths, r.profile, options, st);
    vec_release(&r.paths);
    vec_release(&r.open);
    return ok;
}

const struct format format_tree = {.name = "tree", .detect = detect_tree, .read = read_tree};
