/* The few hundred sums, or columns, that are kept of each cell. A stack counts in two:
 *
 * - in the longest of the service's heavy paths with which it begins. Paths form a tree. Column 0
 * is its root, and a parent comes before its children;
 * - in the self of its last function, if that is one of the heaviest.
 *
 * The very last column takes what has no other. */
#ifndef ANALYSIS_LAYOUT_H
#define ANALYSIS_LAYOUT_H
#include "pkg/base/cursor.h"
#include "pkg/model/tree.h"

enum { LAYOUT_MOST_PATHS = 384, LAYOUT_MOST_SELVES = 256 };
enum { LAYOUT_MOST_COLUMNS = LAYOUT_MOST_PATHS + LAYOUT_MOST_SELVES + 1 };

struct layout { /* {0} may be released */
    struct strtab names;
    struct numtab calls; /* (parent, name) of node i + 1, in preorder; node 0 is the root */
    struct ids paths;  /* the column of each node; one that is nearly all of its parent shares it */
    struct ids selves; /* of each name: its column, the last, or 0 if its stacks are left out */
    uint32_t path_count, column_count;
};

struct place { /* the two columns of a stack */
    uint16_t path, self;
};

/* From the canonical tree of the whole service, with no inferred marks. With `has_waiting`, the
 * stacks that end in its very largest functions are taken for waiting, and left out. */
bool layout_choose(const struct tree *tree, bool has_waiting, struct layout *out,
                   struct status *st);
void layout_release(struct layout *layout);

/* The place of each node of any tree or shape. Release it with mem_free. */
struct place *layout_places(const struct layout *layout, const struct tree *tree,
                            struct status *st);

/* For a peer. Decoding takes the rest of the input; bad bytes are STATUS_INVALID_ARGUMENT. */
void layout_encode(const struct layout *layout, struct buf *out);
bool layout_decode(struct cursor *in, struct layout *out, struct status *st);
#endif
