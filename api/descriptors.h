/* The API's description of itself, for server reflection. */
#ifndef API_DESCRIPTORS_H
#define API_DESCRIPTORS_H
#include "pkg/base/str.h"

extern const char api_descriptor_set[];
extern const size_t api_descriptor_set_size;

/* An encoded FileDescriptorSet of every .proto file, with comments. A file follows its imports. */
static inline struct str api_descriptors(void) {
    return str_bytes(api_descriptor_set, api_descriptor_set_size);
}
#endif
