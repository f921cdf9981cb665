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
