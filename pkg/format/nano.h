/* Callbacks for nanopb that gather the fields of one message and copy nothing. A nested message is
 * gathered as bytes and decoded by a later call, so no input makes nanopb recurse.
 *
 *     struct nano nano = {.st = st};
 *     otlp_Link link = {.span_id = NANO_BYTES(&nano, &span_id)};
 *     nano_decode(&nano, bytes, otlp_Link_fields, &link, "a link");
 */
#ifndef FORMAT_NANO_H
#define FORMAT_NANO_H
#include <pb.h>

#include "pkg/base/str.h"
#include "pkg/base/vec.h"

struct nano {
    struct status *st;
    struct str message;
    bool reported; /* a callback has set `st` */
};

struct nano_list {
    VEC_OF(struct str);
};

struct nano_numbers {
    VEC_OF(uint64_t);
};

/* A malformed message is STATUS_INVALID_ARGUMENT, and is called `what`. */
bool nano_decode(struct nano *nano, struct str bytes, const pb_msgdesc_t *fields, void *message,
                 const char *what);

/* Each lasts to the end of the block that it is written in. Lists are appended to. */
#define NANO_BYTES(nano, out) NANO_CALLBACK(nano_take_bytes, nano, bytes, out)
#define NANO_LIST(nano, out) NANO_CALLBACK(nano_take_list, nano, list, out)
#define NANO_VARINTS(nano, out) NANO_CALLBACK(nano_take_varint, nano, numbers, out)
#define NANO_COUNT_FIXED64(nano, out) NANO_CALLBACK(nano_count_fixed64, nano, count, out)

/* What the macros stand on. */
struct nano_target {
    struct nano *nano;
    union {
        struct str *bytes;
        struct nano_list *list;
        struct nano_numbers *numbers;
        size_t *count;
    };
};

#define NANO_CALLBACK(take, context, member, out) \
    { .funcs.decode = (take), .arg = (&(struct nano_target){.nano = (context), .member = (out)}) }

bool nano_take_bytes(pb_istream_t *stream, const pb_field_t *field, void **arg);
bool nano_take_list(pb_istream_t *stream, const pb_field_t *field, void **arg);
bool nano_take_varint(pb_istream_t *stream, const pb_field_t *field, void **arg);
bool nano_count_fixed64(pb_istream_t *stream, const pb_field_t *field, void **arg);
#endif
