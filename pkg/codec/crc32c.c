#include "pkg/codec/crc32c.h"

#include <isa-l/crc.h>

uint32_t crc32c_add(uint32_t crc, struct str bytes) {
    enum { STEP = 1 << 30 }; /* the library counts bytes in an int */
    uint32_t state = ~crc;
    for (size_t at = 0; at < bytes.len; at += STEP) {
        struct str part = str_slice(bytes, at, at + STEP);
        state = crc32_iscsi((unsigned char *)part.ptr, (int)part.len, state);
    }
    return ~state;
}
