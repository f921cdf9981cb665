/* The name of a frame that has no symbols. */
#ifndef MODEL_ADDRESS_H
#define MODEL_ADDRESS_H
#include <inttypes.h>

#include "pkg/base/buf.h"

/* Appends `libc.so.6!0x2a1f0`, from the path of the mapping's file, which may be empty. */
static inline void address_name(struct buf *out, struct str path, uint64_t address) {
    size_t slash = str_find_last(path, STR("/"));
    struct str file = slash == STR_NONE ? path : str_slice(path, slash + 1, path.len);
    buf_str(out, file.len ? file : STR("unknown"));
    buf_printf(out, "!0x%" PRIx64, address);
}
#endif
