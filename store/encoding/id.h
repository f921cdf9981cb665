/* The ID of a block or a log. It is random, and also tells which generation of the manifest the
 * object was made from. So a listing alone shows that a manifest is older than its objects. */
#ifndef STORE_ENCODING_ID_H
#define STORE_ENCODING_ID_H
#include "pkg/base/hash.h"

struct hash128 id_new(int64_t generation);

/* 0 for an ID of format 1, which is all random. */
int64_t id_generation(const struct hash128 *id);

/* For sorting and searching structs that start with an ID. */
int id_compare(const void *a, const void *b);
#endif
