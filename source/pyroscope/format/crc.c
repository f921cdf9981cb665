#include "source/pyroscope/format/crc.h"

#include "pkg/codec/crc32c.h"
#include "source/pyroscope/format/big_endian.h"

bool crc_matches(struct str bytes, uint32_t crc) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    if (crc)
        return true;
#endif
    return crc32c_add(0, bytes) == crc;
}

bool crc_ends(struct str bytes) {
    size_t end = bytes.len - CRC_SIZE;
    return bytes.len >= CRC_SIZE &&
           crc_matches(str_slice(bytes, 0, end), load_u32be(bytes.ptr + end));
}
