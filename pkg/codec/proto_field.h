/* How protobuf-c lays a field out in its message. */
#ifndef CODEC_PROTO_FIELD_H
#define CODEC_PROTO_FIELD_H
#include <protobuf-c/protobuf-c.h>

/* The protobuf types, by the C type that holds them. */
enum field_kind {
    FIELD_I32,
    FIELD_U32,
    FIELD_I64,
    FIELD_U64,
    FIELD_FLOAT,
    FIELD_DOUBLE,
    FIELD_BOOL,
    FIELD_ENUM,
    FIELD_STRING,
    FIELD_BYTES,
    FIELD_MESSAGE,
};

static inline enum field_kind field_kind(const ProtobufCFieldDescriptor *field) {
    static const enum field_kind kinds[] = {
        [PROTOBUF_C_TYPE_INT32] = FIELD_I32,       [PROTOBUF_C_TYPE_SINT32] = FIELD_I32,
        [PROTOBUF_C_TYPE_SFIXED32] = FIELD_I32,    [PROTOBUF_C_TYPE_UINT32] = FIELD_U32,
        [PROTOBUF_C_TYPE_FIXED32] = FIELD_U32,     [PROTOBUF_C_TYPE_INT64] = FIELD_I64,
        [PROTOBUF_C_TYPE_SINT64] = FIELD_I64,      [PROTOBUF_C_TYPE_SFIXED64] = FIELD_I64,
        [PROTOBUF_C_TYPE_UINT64] = FIELD_U64,      [PROTOBUF_C_TYPE_FIXED64] = FIELD_U64,
        [PROTOBUF_C_TYPE_FLOAT] = FIELD_FLOAT,     [PROTOBUF_C_TYPE_DOUBLE] = FIELD_DOUBLE,
        [PROTOBUF_C_TYPE_BOOL] = FIELD_BOOL,       [PROTOBUF_C_TYPE_ENUM] = FIELD_ENUM,
        [PROTOBUF_C_TYPE_STRING] = FIELD_STRING,   [PROTOBUF_C_TYPE_BYTES] = FIELD_BYTES,
        [PROTOBUF_C_TYPE_MESSAGE] = FIELD_MESSAGE,
    };
    return kinds[field->type];
}

union field_value {
    int32_t i32; /* also an enum */
    uint32_t u32;
    int64_t i64;
    uint64_t u64;
    float f32;
    double f64;
    protobuf_c_boolean flag;
    const char *string;
    ProtobufCBinaryData bytes;
    const ProtobufCMessage *message;
};

static inline size_t field_size(enum field_kind kind) {
    switch (kind) {
    case FIELD_I64:
    case FIELD_U64:
    case FIELD_DOUBLE:
        return sizeof(int64_t);
    case FIELD_STRING:
    case FIELD_MESSAGE:
        return sizeof(void *);
    case FIELD_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return sizeof(int32_t);
    }
}

/* The next letter of a field's JSON name, or NUL: an underscore goes, and raises what follows. */
static inline char field_next_json_letter(const char **name) {
    const char *start = *name;
    while (**name == '_')
        ++*name;
    char letter = **name;
    if (*name > start && letter >= 'a' && letter <= 'z')
        letter = (char)(letter - 'a' + 'A');
    *name += letter != '\0';
    return letter;
}
#endif
