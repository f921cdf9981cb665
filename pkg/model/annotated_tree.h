/* A tree whose frames keep their kind, file and line, with what the Node.js view learnt of each
 * node: what the d3 format shows. */
#ifndef MODEL_ANNOTATED_TREE_H
#define MODEL_ANNOTATED_TREE_H
#include "pkg/model/tree.h"

struct nodejs_note {
    struct str real_name; /* as recorded; ptr is NULL for the root and for the cut's `other` */
    bool is_javascript;
    int64_t optimized;        /* of the stacks that passed through here in compiled code */
    int64_t argument_adaptor; /* of those that came here through an arguments adaptor */
};

struct annotated_tree { /* {0} is empty */
    struct tree *tree;
    struct nodejs_note *notes; /* one for each node, or NULL; they borrow from the source tree */
};

static inline void annotated_tree_release(struct annotated_tree *annotated) {
    tree_free(annotated->tree);
    mem_free(annotated->notes);
    *annotated = (struct annotated_tree){0};
}
#endif
