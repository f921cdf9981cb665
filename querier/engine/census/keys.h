/* Numbers the keys of instances or series, or the IDs of profiles, 0, 1, 2... in order of first
 * appearance. */
#ifndef ENGINE_CENSUS_KEYS_H
#define ENGINE_CENSUS_KEYS_H
#include "pkg/base/intern.h"

struct keys { /* {0} is empty */
    VEC_OF(struct hash128);
    struct hashindex index;
};

bool keys_find(const struct keys *keys, const struct hash128 *key, uint32_t *id);
bool keys_add(struct keys *keys, const struct hash128 *key, uint32_t *id, struct status *st);
bool keys_copy(struct keys *to, const struct keys *from, struct status *st);
void keys_release(struct keys *keys);
#endif
