/* protobuf-c messages to and from the wire format and proto3 JSON, by their descriptors.
 *
 * Whatever is read lies in the arena, whose budget is the limit on it. Bad input is
 * STATUS_INVALID_ARGUMENT: that includes a string that is not UTF-8 or holds a NUL, and nesting
 * beyond PROTO_MAX_DEPTH. Maps and the well-known types get no JSON form of their own, except that
 * a Timestamp is written as text. Decoding and writing heed the thread's current cancel. */
#ifndef CODEC_PROTO_H
#define CODEC_PROTO_H
#include <protobuf-c/protobuf-c.h>

#include "pkg/base/arena.h"
#include "pkg/base/buf.h"

enum { PROTO_MAX_DEPTH = 64, PROTO_MAX_HEX_BYTES = 16 };

/* An initialised message. */
void *proto_new(const ProtobufCMessageDescriptor *type, struct arena *arena, struct status *st);

void *proto_decode(const ProtobufCMessageDescriptor *type, struct str bytes, struct arena *arena,
                   struct status *st);
bool proto_encode(const void *message, struct buf *out, struct status *st); /* appends */

/* Takes a field by its JSON name or its own. Unknown fields are passed over. */
void *proto_json_read(const ProtobufCMessageDescriptor *type, struct str text, struct arena *arena,
                      struct status *st);
bool proto_json_write(const void *message, struct buf *out, struct status *st); /* appends */

/* How one protocol departs from proto3 JSON. */
struct proto_json_dialect {
    size_t max_depth; /* of objects and arrays */
    /* How many bytes a `bytes` field holds when it is written in hex. Text of any other length is
     * read as base64. At most PROTO_MAX_HEX_BYTES. */
    size_t (*hex_size)(const ProtobufCFieldDescriptor *field);
    /* Called for a key that `type` has no field for, unless its value is null. It may refuse it. */
    bool (*check_unknown_key)(const ProtobufCMessageDescriptor *type, struct str key,
                              struct status *st);
};

/* Reads as proto_json_read does, but builds no message: it appends the wire format to `out`, which
 * takes far less memory. Repeated keys, the range of 32-bit integers and the bytes of strings are
 * left for the decoder of `out` to judge. A failure names its line.
 *
 * The fields of `type` may be messages, strings, bytes, bool, double, int32, int64, uint32, uint64
 * and fixed64. */
bool proto_json_to_wire(const ProtobufCMessageDescriptor *type, struct str text,
                        const struct proto_json_dialect *dialect, struct buf *out,
                        struct status *st);
#endif
