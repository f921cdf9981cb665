/* A call tree, merged and uncut: what every graph is made from.
 *
 * A tree is canonical, so equal data gives equal trees however it was split up:
 * - `frames` are distinct and ascend by name, then kind, file, line and flags, bytewise. Comparing
 *   two frame ids therefore compares their names.
 * - Nodes are in preorder, and siblings ascend by frame. Node 0 is the root, which is no frame.
 * - Every frame is in use, and every node but the root has a value at or below it.
 * - Values are not negative, and their sum fits an int64_t, so no sum of them overflows.
 *
 * Making a large tree canonical costs more than counting or drawing it. So on its way to a graph a
 * tree may be less tidy, as its `order` says. A function that takes such a tree says so. */
#ifndef MODEL_TREE_H
#define MODEL_TREE_H
#include <stdatomic.h>

#include "pkg/base/buf.h"
#include "pkg/base/cancel.h"
#include "pkg/base/intern.h"

/* How far frames are told apart. */
enum tree_detail {
    TREE_BY_NAME, /* a frame has only its name, and perhaps FRAME_IS_INFERRED */
    TREE_BY_LINE,
};

/* Beside the flags of its function: the frame's location was inferred. */
enum { FRAME_IS_INFERRED = 1 << 16 };

struct frame {
    struct str name, kind, file; /* each ends in NUL */
    int64_t line;
    uint64_t flags; /* enum function_flags, and the above */
};

enum tree_order {
    TREE_CANONICAL,
    TREE_SPARSE, /* nodes may have no value at or below them, and frames may be unused */
    TREE_LOOSE,  /* besides, siblings are in any order, and may have the same frame */
};

struct tree {
    enum tree_order order;
    uint32_t count;   /* of nodes; at least 1 */
    uint32_t *parent; /* 0 for the root */
    uint32_t *frame;  /* 0 for the root, where it means nothing */
    uint32_t *ends;   /* as tree_ends gives them; may be NULL */
    int64_t *self;
    int64_t total;
    int64_t *baseline; /* the other side's self, from tree_join; NULL otherwise */
    int64_t baseline_total;

    /* Sides that have nodes of their own, or NULL. The tree owns them. */
    struct tree *before;   /* the baseline, from tree_pair */
    struct tree *repaired; /* where functions are counted: the same stacks, with inferred frames */

    uint32_t frame_count;
    struct frame *frames;
    bool has_inferred, has_details; /* whether any frame has that mark, or more than a name */
    bool has_addresses;             /* or is named by an address in a file */
    struct arena text;

    struct tree *lender; /* the owner of its frames, and perhaps of its nodes; or NULL */
    atomic_uint borrowers;
};

void tree_free(struct tree *tree); /* accepts NULL; a lender lasts until its borrowers are freed */

/* As tree_new, but with the frames of `lender`, which may be any tree. It is TREE_SPARSE. */
struct tree *tree_new_borrowing(size_t max_nodes, struct tree *lender, struct status *st);

/* A TREE_SPARSE tree with the nodes and frames of `shape`. It takes `self` over, also on failure,
 * and its total is for the caller to set. */
struct tree *tree_over(struct tree *shape, int64_t *self, struct status *st);

/* Replaces any tree of one side by the canonical one. A failure leaves it as it was. */
bool tree_tidy(struct tree **tree, struct status *st);

/* The canonical form of any tree of one side, with those flags cleared in every frame. */
struct tree *tree_fold(const struct tree *tree, uint64_t cleared, struct status *st);

/* The stacks of any tree, with each frame replaced by its entry in `frames`, or left out if that is
 * TREE_NO_FRAME. They go into `out`, which is new, has room for as many nodes, and becomes loose.
 * Unless `kept` is NULL, it says for each node whether its self counts. */
#define TREE_NO_FRAME UINT32_MAX
bool tree_map(const struct tree *tree, const uint32_t *frames, const bool *kept, struct tree *out,
              struct status *st);

/* For each node of any tree, the first that follows its subtree. The children of n are therefore
 * n + 1, ends[n + 1] and so on, while below ends[n]. Release with mem_free. */
uint32_t *tree_ends(const struct tree *tree, struct status *st);

/* For code that lays out a tree itself, and so has to make it canonical. A new tree has only the
 * root and no frames, with space for that many of each. A frame is appended as a copy. */
struct tree *tree_new(size_t max_nodes, size_t max_frames, struct status *st);
bool tree_append_frame(struct tree *tree, const struct frame *frame, struct status *st);

/* The order of `frames`. An inferred frame comes straight after its measured twin. */
int tree_compare_frames(const struct frame *a, const struct frame *b);

/* The sum of any two trees. Its `order` is the less tidy of theirs. An overflow is
 * STATUS_OUT_OF_RANGE. */
struct tree *tree_merge(const struct tree *a, const struct tree *b, struct status *st);

/* Their union, with `self` from `tree` and `baseline` from the self of `baseline`. */
struct tree *tree_join(const struct tree *tree, const struct tree *baseline, struct status *st);

/* The same at no cost, for any trees on their way to a graph. It takes `baseline` over. */
static inline void tree_pair(struct tree *tree, struct tree *baseline) {
    tree->before = baseline;
    tree->baseline_total = baseline->total;
}

/* The tree with the nodes and frames of `shape`, and these values, one for each node. The caller
 * has checked their sum. `shape` may be sparse. */
struct tree *tree_with_values(const struct tree *shape, const int64_t *self, struct status *st);

/* Each node's total, from `self` (the tree's own, or its baseline). Release with mem_free. */
int64_t *tree_totals(const struct tree *tree, const int64_t *self, struct status *st);

/* For sending a tree to another process, without its baseline. Bytes that are not those of a
 * canonical tree are STATUS_INVALID_ARGUMENT. */
void tree_encode(const struct tree *tree, struct buf *out);
struct tree *tree_decode(struct str bytes, struct status *st);

static inline bool tree_overflow(struct status *st) {
    return status_fail(st, STATUS_OUT_OF_RANGE, "the sum of the values overflows 64 bits");
}

/* Adds a value to a sum. An overflow is STATUS_OUT_OF_RANGE. */
bool tree_add_value(int64_t *sum, int64_t value, struct status *st);

/* Builds a tree from paths in any order. {0} is empty: it has only the root, node 0. */
struct tree_builder {
    struct strtab strings;
    VEC(struct tree_builder_frame) frames;
    struct hashindex frame_index;
    struct numtab nodes; /* (parent, frame) of node i + 1 */
    VEC(int64_t) self;
    int64_t total;
    const struct cancel *cancel; /* optional */
};

/* The strings are copied. These ids are the builder's own, not those of the finished tree. */
bool tree_builder_frame(struct tree_builder *builder, const struct frame *frame, uint32_t *id,
                        struct status *st);

static inline bool tree_builder_child(struct tree_builder *builder, uint32_t parent, uint32_t frame,
                                      uint32_t *node, struct status *st) {
    if (!numtab_intern(&builder->nodes, numtab_pair(parent, frame), node, st))
        return false;
    ++*node;
    return true;
}

/* `value` is not negative. An overflow of the tree's total is STATUS_OUT_OF_RANGE. */
bool tree_builder_add(struct tree_builder *builder, uint32_t node, int64_t value,
                      struct status *st);

/* Nodes with no value at or below them are left out. If `renumbered` is not NULL, it has room for
 * nodes.len + 1 ids, and gets each builder node's place in the tree, or 0. Release the builder
 * afterwards either way. */
struct tree *tree_builder_finish(struct tree_builder *builder, uint32_t *renumbered,
                                 struct status *st);

/* Gives `tree`, which is new, all of the builder's frames, and sets ranks[id] to each one's id
 * there. */
bool tree_builder_frames(const struct tree_builder *builder, uint32_t *ranks, struct tree *tree,
                         struct status *st);

/* For nodes that are at hand already, and faster than adding them one by one: the tree of their
 * distinct paths, as a shape, whose `self` is NULL. Node 0 is the root, a parent comes before its
 * children, and the frames are the builder's. It takes `parents` over, and replaces each of
 * `frames` by the node's place in the shape. If each is in its place already, it empties `frames`.
 */
struct tree *tree_builder_fold(const struct tree_builder *builder, struct ids *parents,
                               struct ids *frames, struct status *st);

void tree_builder_release(struct tree_builder *builder);
#endif
