/* Stacks of run-time addresses, and the memory map that follows them in a native profile. */
#ifndef FORMAT_NATIVE_ADDRESSES_H
#define FORMAT_NATIVE_ADDRESSES_H
#include "pkg/format/common/lines.h"
#include "pkg/model/profile.h"

struct addresses {           /* the rest starts zeroed */
    struct profile *profile; /* has no locations but those added here */
    struct ids stack;        /* the one being read, leaf first */
    struct numtab known;     /* an address's id is also that of its location */
};

/* Appends to `stack`. A return address should come less 1, which lies within its call. */
bool addresses_push(struct addresses *addresses, uint64_t address, struct status *st);

/* Whether `text` is only words such as 0x4011d6, if any. */
bool addresses_are_listed(struct str text);

/* Replaces `stack` by such a list of return addresses. */
bool addresses_read_list(struct addresses *addresses, struct str text, struct status *st);

bool addresses_add_sample(struct addresses *addresses, const int64_t *values, struct status *st);

/* Whether `line` is the one above the map in a heap profile. */
bool addresses_is_map_title(struct str line);

/* Reads the remaining lines as /proc/PID/maps, and gives each location its mapping. Call it once,
 * after the last sample. */
bool addresses_read_map(struct addresses *addresses, struct lines *lines, struct buf *notes,
                        struct status *st);

/* After that, cuts from each stack the innermost frames that lie in a shared library whose name
 * starts with `library`, unless those are all that it has. */
bool addresses_hide_library(struct addresses *addresses, struct str library, struct status *st);

void addresses_release(struct addresses *addresses);
#endif
