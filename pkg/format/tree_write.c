/* Nodes in preorder, children by descending name. Each is its name's length, its name, its self and
 * the number of its children, the numbers as varints. The root has an empty name. */
#include "pkg/format/tree_write.h"

#include "pkg/base/vec.h"

bool tree_write(const struct tree *tree, const struct cancel *cancel, struct buf *out,
                struct status *st) {
    if (!tree->total)
        return buf_ok(out, st);
    uint32_t *ends = tree_ends(tree, st);
    struct ids pending = {0};
    bool ok = false;
    if (!ends || !vec_push(&pending, 0, st))
        goto done;
    for (uint64_t step = 0; pending.len; step++) {
        uint32_t node = pending.at[--pending.len], children = 0;
        for (uint32_t child = node + 1; child < ends[node]; child = ends[child], children++)
            if (!vec_push(&pending, child, st))
                goto done;
        struct str name = node ? tree->frames[tree->frame[node]].name : STR("");
        buf_sized(out, name);
        buf_varint(out, (uint64_t)tree->self[node]);
        buf_varint(out, children);
        if (!cancel_poll(cancel, step, st) || !cancel_step(name.len, st))
            goto done;
    }
    ok = buf_ok(out, st);
done:
    mem_free(ends);
    vec_release(&pending);
    return ok;
}
