/* The name of a frame that has no symbols. */
#ifndef MODEL_ADDRESS_H
#define MODEL_ADDRESS_H
#include <inttypes.h>

#include "pkg/base/buf.h"

#define ADDRESS_NO_FILE "unknown"

static inline struct str address_base_name(struct str path) {
    size_t slash = str_find_last(path, STR("/"));
    return slash == STR_NONE ? path : str_slice(path, slash + 1, path.len);
}

/* Appends `libc.so.6!0x2a1f0`, from the path of the mapping's file, which may be empty. */
static inline void address_name(struct buf *out, struct str path, uint64_t address) {
    struct str file = address_base_name(path);
    buf_str(out, file.len ? file : STR(ADDRESS_NO_FILE));
    buf_printf(out, "!0x%" PRIx64, address);
}

/* The file in such a name. It is empty for any other name, and if the file is not known. */
static inline struct str address_file_in(struct str name) {
    size_t end = name.len;
    while (end &&
           ((unsigned)(name.ptr[end - 1] - '0') < 10 || (unsigned)(name.ptr[end - 1] - 'a') < 6))
        end--;
    if (end == name.len || end < 3 || memcmp(name.ptr + end - 3, "!0x", 3) != 0)
        return STR("");
    struct str file = str_slice(name, 0, end - 3);
    return str_equal(file, STR(ADDRESS_NO_FILE)) ? STR("") : file;
}
#endif
