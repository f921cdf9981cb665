/* protobuf-c messages to and from the wire format and proto3 JSON, by their descriptors.
 *
 * Whatever is read lies in the arena, whose budget is the limit on it. Bad input is
 * STATUS_INVALID_ARGUMENT: that includes a string that is not UTF-8 or holds a NUL, and nesting
 * beyond PROTO_MAX_DEPTH. Maps and the well-known types get no JSON form of their own. */
#ifndef CODEC_PROTO_H
#define CODEC_PROTO_H
#include <protobuf-c/protobuf-c.h>

#include "pkg/base/arena.h"
#include "pkg/base/buf.h"

enum { PROTO_MAX_DEPTH = 64 };

/* An initialised message. */
void *proto_new(const ProtobufCMessageDescriptor *type, struct arena *arena, struct status *st);

void *proto_decode(const ProtobufCMessageDescriptor *type, struct str bytes, struct arena *arena,
                   struct status *st);
bool proto_encode(const void *message, struct buf *out, struct status *st); /* appends */

/* Takes a field by its JSON name or its own. Unknown fields and enum names are passed over. */
void *proto_json_read(const ProtobufCMessageDescriptor *type, struct str text, struct arena *arena,
                      struct status *st);
bool proto_json_write(const void *message, struct buf *out, struct status *st); /* appends */
#endif
