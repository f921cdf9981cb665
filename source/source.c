#include "source/source.h"

void snapshot_release(struct snapshot *snapshot) {
    if (snapshot && snapshot->source->ops->release)
        snapshot->source->ops->release(snapshot);
}

void slices_release(struct slices *slices) {
    vec_release(slices);
    arena_release(&slices->arena);
}

void symdb_ref_release(struct symdb_ref *ref) {
    if (ref->release)
        ref->release(ref->holder);
    *ref = (struct symdb_ref){0};
}

bool slice_import(const struct slice *slice, struct symdb *into, struct ids *stacks,
                  const struct build_id_rewriter *rewriter, struct status *st) {
    struct symdb_ref symbols = {0};
    if (!slice->ops->symbols(slice, &symbols, st))
        return false;
    bool ok = vec_resize(stacks, symbols.db->nodes.len, st) &&
              symdb_import_rewritten(into, symbols.db, stacks->at, rewriter, st);
    symdb_ref_release(&symbols);
    return ok;
}
