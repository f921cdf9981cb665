/* Azure drops the dots at the end of a name, and allows none at the end of any part of it. Tenants
 * "a." and "a" must not share their objects, so such a part gets a mark, which no key has.
 * Pyroscope's bucket has no marks. */
#include "pkg/bucket/azure/parts.h"

#define MARK '~'

static bool ends_part(struct str text, size_t at) {
    return at + 1 == text.len || text.ptr[at + 1] == '/';
}

void azure_add_name(const struct cloud *cloud, struct str key, struct buf *name) {
    for (size_t i = 0; i < key.len; i++) {
        buf_byte(name, key.ptr[i]);
        if (key.ptr[i] == '.' && ends_part(key, i) && !cloud->bucket.read_only)
            buf_byte(name, MARK);
    }
}

void azure_add_key(struct str name, struct buf *key) {
    for (size_t i = 0; i < name.len; i++) {
        bool is_mark = name.ptr[i] == MARK && i && name.ptr[i - 1] == '.' && ends_part(name, i);
        if (!is_mark)
            buf_byte(key, name.ptr[i]);
    }
}
