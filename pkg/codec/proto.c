#include "pkg/codec/proto.h"

#include "pkg/codec/utf8.h"
#include "pkg/codec/wire.h"

void *proto_new(const ProtobufCMessageDescriptor *type, struct arena *arena, struct status *st) {
    void *message = arena_array(arena, 1, type->sizeof_message, st);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

static bool malformed(const ProtobufCMessageDescriptor *type, struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "the bytes are not a %s in protobuf",
                       type->name);
}

/* protobuf-c neither checks strings nor bounds its recursion, so this pass goes first. */
static bool check(const ProtobufCMessageDescriptor *type, struct str bytes, unsigned depth,
                  struct status *st) {
    if (depth > PROTO_MAX_DEPTH)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "messages are nested more than %d deep",
                           PROTO_MAX_DEPTH);
    struct cursor c = cursor_over(bytes);
    for (struct wire_field found; wire_next(&c, &found);) {
        const ProtobufCFieldDescriptor *field =
            found.type == WIRE_BYTES ? protobuf_c_message_descriptor_get_field(type, found.number)
                                     : NULL;
        if (!field)
            continue;
        if (field->type == PROTOBUF_C_TYPE_STRING && !utf8_is_clean(found.bytes))
            return status_fail(st, STATUS_INVALID_ARGUMENT, "%s.%s is not UTF-8, or holds a NUL",
                               type->short_name, field->name);
        if (field->type == PROTOBUF_C_TYPE_MESSAGE &&
            !check(field->descriptor, found.bytes, depth + 1, st))
            return false;
    }
    return !c.left || malformed(type, st);
}

struct decoder {
    struct arena *arena;
    struct status failure;
};

static void *allocate(void *arg, size_t size) {
    struct decoder *decoder = arg;
    return arena_array(decoder->arena, size, 1, &decoder->failure);
}

static void leave_to_arena(void *arg, void *p) {
    (void)arg;
    (void)p;
}

void *proto_decode(const ProtobufCMessageDescriptor *type, struct str bytes, struct arena *arena,
                   struct status *st) {
    if (!check(type, bytes, 1, st))
        return NULL;
    struct decoder decoder = {.arena = arena};
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &decoder};
    void *message = protobuf_c_message_unpack(type, &allocator, bytes.len, cursor_over(bytes).next);
    if (decoder.failure.code) {
        *st = decoder.failure;
        status_prefix(st, "decoding a %s", type->name);
        return NULL;
    }
    if (!message)
        (void)malformed(type, st);
    return message;
}

bool proto_encode(const void *message, struct buf *out, struct status *st) {
    if (buf_reserve(out, protobuf_c_message_get_packed_size(message)))
        out->len += protobuf_c_message_pack(message, (uint8_t *)out->ptr + out->len);
    return buf_ok(out, st);
}
