/* CRC-32C, which guards all of Pyroscope's own formats. */
#ifndef PYROSCOPE_FORMAT_CRC_H
#define PYROSCOPE_FORMAT_CRC_H
#include "pkg/base/str.h"

enum { CRC_SIZE = 4 };

/* A build for fuzzing takes nearly any CRC, so that changed bytes reach the parsers. */
bool crc_matches(struct str bytes, uint32_t crc);

/* Whether the bytes end in the CRC of those before it. */
bool crc_ends(struct str bytes);
#endif
