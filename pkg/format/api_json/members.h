/* The members of an object in the API's JSON. As proto3 has it, one at its default is left out, and
 * a 64-bit number is a string. */
#ifndef API_JSON_MEMBERS_H
#define API_JSON_MEMBERS_H
#include "pkg/base/buf.h"

/* With a comma before it, unless it is the object's first. */
void member_key(struct buf *out, const char *key);

void member_index(struct buf *out, const char *key, uint32_t index);
void member_value(struct buf *out, const char *key, int64_t value);
void member_double(struct buf *out, const char *key, double value);
void member_text(struct buf *out, const char *key, struct str text);
void member_flag(struct buf *out, const char *key, bool flag);

/* Around item `i` of a list of objects, which is left out if it has none. */
void member_open_item(struct buf *out, const char *key, size_t i);
void member_close_item(struct buf *out, size_t i, size_t count);
#endif
