/* Where code was loaded differs from run to run, and means nothing once it has names. Without it,
 * the symbols of all runs of a program are the same. */
#ifndef MODEL_LOAD_ADDRESSES_H
#define MODEL_LOAD_ADDRESSES_H
#include "pkg/base/status.h"
#include "pkg/base/str.h"
#include "pkg/model/symbols.h"

struct loaded_code { /* borrowed tables, which are changed in place, so none may have an index */
    const struct str *strings;
    struct location *locations;
    size_t location_count;
    struct mapping **mappings; /* these three are the members of a vector, which may grow */
    size_t *mapping_count, *mapping_room;
};

/* Of a profile or a symdb. */
#define LOADED_CODE_OF(owner) \
    ((struct loaded_code){(owner)->strings.at, (owner)->locations.at, (owner)->locations.len, \
                          &(owner)->mappings.at, &(owner)->mappings.len, &(owner)->mappings.cap})

/* Locations with names lose their addresses, and those of others become offsets in their files. */
bool load_addresses_forget(struct loaded_code code, struct status *st);
#endif
