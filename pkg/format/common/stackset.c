#include "pkg/format/common/stackset.h"

bool stackset_intern(struct stackset *set, struct profile *profile, const uint32_t *locations,
                     size_t depth, uint32_t *id, struct status *st) {
    size_t size = depth * sizeof *locations;
    uint64_t hash = hash_bytes(locations, size);
    struct hashindex_probe probe = hashindex_probe(&set->index, hash);
    while (hashindex_next(&probe, id)) {
        const struct sample *known = &set->at[*id];
        if (known->depth == depth &&
            (!depth || memcmp(profile->frames.at + known->first_frame, locations, size) == 0))
            return true;
    }
    struct sample added = {0};
    *id = (uint32_t)set->len;
    return profile_add_stack(profile, locations, depth, &added, st) && vec_push(set, added, st) &&
           hashindex_add(&set->index, hash, *id, st);
}

void stackset_release(struct stackset *set) {
    vec_release(set);
    hashindex_release(&set->index);
}
