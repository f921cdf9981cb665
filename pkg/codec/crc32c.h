/* CRC-32C, which is Castagnoli's. */
#ifndef CODEC_CRC32C_H
#define CODEC_CRC32C_H
#include "pkg/base/str.h"

/* It goes on from `crc`, which is 0 at the start. */
uint32_t crc32c_add(uint32_t crc, struct str bytes);
#endif
