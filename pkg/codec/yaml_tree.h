/* A YAML document of settings, as a tree. Scalars stay the text that was written, so `007` and `no`
 * are names like any other. Aliases and merge keys are resolved, and tags are passed over. */
#ifndef CODEC_YAML_TREE_H
#define CODEC_YAML_TREE_H
#include "pkg/base/arena.h"

enum yaml_kind { YAML_NOTHING, YAML_TEXT, YAML_LIST, YAML_MAP };

struct yaml_entry {
    const struct yaml_tree *key; /* of a map: YAML_TEXT, and unlike the others */
    const struct yaml_tree *value;
};

/* A node may have several parents, but is never its own ancestor. */
struct yaml_tree {
    enum yaml_kind kind;
    size_t line;     /* from 1 */
    struct str text; /* of a scalar; it has a NUL after it */
    const struct yaml_entry *at;
    size_t len;
};

/* The tree lies in `arena`. Text with no document is YAML_NOTHING. A fault is
 * STATUS_INVALID_ARGUMENT, and names its line. */
const struct yaml_tree *yaml_tree_read(struct str text, struct arena *arena, struct status *st);

#define yaml_fail(node, st, ...) \
    (status_set((st), STATUS_INVALID_ARGUMENT, __VA_ARGS__), \
     status_wrap((st), "line %zu", (node)->line))
#endif
