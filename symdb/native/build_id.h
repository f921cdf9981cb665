/* A GNU build ID: what ties the addresses of a profile to the file that names them. */
#ifndef NATIVE_BUILD_ID_H
#define NATIVE_BUILD_ID_H
#include "pkg/base/str.h"

enum { BUILD_ID_MAX = 32 };

struct build_id { /* {0} is none */
    uint8_t bytes[BUILD_ID_MAX];
    uint8_t len;
};

struct build_id_text {
    char text[2 * BUILD_ID_MAX + 1];
};

/* These give none for what is no such ID. The first takes hex digits of either case, and the last
 * also the JSON that a pprof answer has in their place. */
struct build_id build_id_parse(struct str hex);
struct build_id build_id_of_bytes(struct str bytes);
struct build_id build_id_of_mapping(struct str text);

struct build_id_text build_id_format(const struct build_id *id);

/* Zeros at the end make no difference, since perf pads a short ID with them. It takes pointers to
 * two IDs, or to structs that begin with one. */
int build_id_compare(const void *a, const void *b);
#endif
