/* The JSON reader bounds the nesting, and so the recursion here. */
#include <float.h>
#include <math.h>

#include "pkg/codec/base64.h"
#include "pkg/codec/json.h"
#include "pkg/codec/proto.h"
#include "pkg/codec/proto_field.h"
#include "pkg/codec/utf8.h"

struct reader {
    struct json_reader *json;
    struct json_token token; /* the one read last */
    struct arena *arena;
    struct status *st;
};

static void *read_message(struct reader *r, const ProtobufCMessageDescriptor *type);

static bool advance(struct reader *r) {
    return json_next(r->json, &r->token, r->st);
}

static bool expected(struct reader *r, const char *what) {
    return status_fail(r->st, STATUS_INVALID_ARGUMENT, "expected %s", what);
}

static bool read_i32(struct reader *r, int32_t *out) {
    int64_t value;
    if (!json_to_i64(&r->token, &value) || value < INT32_MIN || value > INT32_MAX)
        return expected(r, "a 32-bit integer");
    *out = (int32_t)value;
    return true;
}

static bool read_double(struct reader *r, double largest, double *out) {
    if (str_is(r->token.text, "NaN"))
        *out = NAN;
    else if (str_is(r->token.text, "Infinity"))
        *out = INFINITY;
    else if (str_is(r->token.text, "-Infinity"))
        *out = -INFINITY;
    else if (!json_to_double(&r->token, out) || fabs(*out) > largest)
        return expected(r, "a number");
    return true;
}

static bool read_string(struct reader *r, const char **out) {
    if (r->token.kind != JSON_STRING || !utf8_is_clean(r->token.text))
        return expected(r, "a string in UTF-8, without NUL");
    *out = arena_text(r->arena, r->token.text, r->st);
    return *out != NULL;
}

static bool read_bytes(struct reader *r, ProtobufCBinaryData *out) {
    if (r->token.kind != JSON_STRING)
        return expected(r, "a string in base64");
    struct buf bytes = {0};
    char *copy = base64_decode(r->token.text, &bytes, r->st)
                     ? arena_text(r->arena, buf_view(&bytes), r->st)
                     : NULL;
    *out = (ProtobufCBinaryData){.len = bytes.len, .data = (uint8_t *)copy};
    buf_release(&bytes);
    return copy != NULL;
}

static bool is_unknown_enum(const struct reader *r, const ProtobufCFieldDescriptor *field) {
    return field->type == PROTOBUF_C_TYPE_ENUM && r->token.kind == JSON_STRING &&
           !protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, r->token.text.ptr);
}

static bool read_value(struct reader *r, const ProtobufCFieldDescriptor *field,
                       union field_value *out) {
    uint64_t wide;
    double real;
    switch (field_kind(field)) {
    case FIELD_I32:
        return read_i32(r, &out->i32);
    case FIELD_U32:
        if (!json_to_u64(&r->token, &wide) || wide > UINT32_MAX)
            return expected(r, "an unsigned 32-bit integer");
        out->u32 = (uint32_t)wide;
        return true;
    case FIELD_I64:
        return json_to_i64(&r->token, &out->i64) || expected(r, "a 64-bit integer");
    case FIELD_U64:
        return json_to_u64(&r->token, &out->u64) || expected(r, "an unsigned 64-bit integer");
    case FIELD_FLOAT:
        if (!read_double(r, FLT_MAX, &real))
            return false;
        out->f32 = (float)real;
        return true;
    case FIELD_DOUBLE:
        return read_double(r, DBL_MAX, &out->f64);
    case FIELD_BOOL:
        out->flag = r->token.kind == JSON_TRUE;
        return out->flag || r->token.kind == JSON_FALSE || expected(r, "true or false");
    case FIELD_ENUM:
        if (r->token.kind != JSON_STRING)
            return read_i32(r, &out->i32);
        out->i32 =
            protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, r->token.text.ptr)
                ->value;
        return true;
    case FIELD_STRING:
        return read_string(r, &out->string);
    case FIELD_BYTES:
        return read_bytes(r, &out->bytes);
    default:
        out->message = read_message(r, field->descriptor);
        return out->message != NULL;
    }
}

static bool read_items(struct reader *r, const ProtobufCFieldDescriptor *field, struct buf *items) {
    while (advance(r)) {
        union field_value value;
        if (r->token.kind == JSON_CLOSE)
            return true;
        if (is_unknown_enum(r, field))
            continue;
        if (!read_value(r, field, &value))
            break;
        buf_add(items, &value, field_size(field_kind(field)));
        if (!buf_ok(items, r->st))
            break;
    }
    return false;
}

static bool read_list(struct reader *r, const ProtobufCFieldDescriptor *field, char *base) {
    if (r->token.kind != JSON_ARRAY)
        return expected(r, "an array");
    struct buf items = {0};
    void *copy = read_items(r, field, &items) ? arena_array(r->arena, items.len, 1, r->st) : NULL;
    if (copy && items.len) {
        *(void **)(base + field->offset) = memcpy(copy, items.ptr, items.len);
        *(size_t *)(base + field->quantifier_offset) = items.len / field_size(field_kind(field));
    }
    buf_release(&items);
    return copy != NULL;
}

static bool read_field(struct reader *r, const ProtobufCFieldDescriptor *field, char *base) {
    if (r->token.kind == JSON_NULL)
        return true;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return read_list(r, field, base);
    if (is_unknown_enum(r, field))
        return true;
    union field_value value;
    if (!read_value(r, field, &value))
        return false;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
        uint32_t *chosen = (uint32_t *)(base + field->quantifier_offset);
        if (*chosen)
            return status_fail(r->st, STATUS_INVALID_ARGUMENT, "its oneof is set already");
        *chosen = field->id;
    }
    memcpy(base + field->offset, &value, field_size(field_kind(field)));
    return true;
}

static bool is_json_name(struct str key, const char *name) {
    for (size_t i = 0; i < key.len; i++)
        if (!key.ptr[i] || key.ptr[i] != field_next_json_letter(&name))
            return false;
    return !field_next_json_letter(&name);
}

static const ProtobufCFieldDescriptor *find_field(const ProtobufCMessageDescriptor *type,
                                                  struct str key) {
    for (unsigned i = 0; i < type->n_fields; i++)
        if (is_json_name(key, type->fields[i].name) || str_is(key, type->fields[i].name))
            return &type->fields[i];
    return NULL;
}

static bool read_fields(struct reader *r, const ProtobufCMessageDescriptor *type, void *message) {
    uint64_t seen = 0; /* of the first 64 fields */
    while (advance(r)) {
        if (r->token.kind != JSON_KEY)
            return true;
        const ProtobufCFieldDescriptor *field = find_field(type, r->token.text);
        if (!advance(r) || (!field && !json_skip(r->json, &r->token, r->st)))
            return false;
        if (!field)
            continue;
        uint64_t bit = field - type->fields < 64 ? UINT64_C(1) << (field - type->fields) : 0;
        if (seen & bit)
            return status_fail(r->st, STATUS_INVALID_ARGUMENT, "%s is given twice", field->name);
        seen |= bit;
        if (!read_field(r, field, message))
            /* The outermost names give way, so that the cause is never pushed out. */
            return strlen(r->st->message) < sizeof r->st->message / 2 &&
                   status_wrap(r->st, "%s", field->name);
    }
    return false;
}

static void *read_message(struct reader *r, const ProtobufCMessageDescriptor *type) {
    if (r->token.kind != JSON_OBJECT) {
        (void)expected(r, "a JSON object");
        return NULL;
    }
    void *message = proto_new(type, r->arena, r->st);
    return message && read_fields(r, type, message) ? message : NULL;
}

void *proto_json_read(const ProtobufCMessageDescriptor *type, struct str text, struct arena *arena,
                      struct status *st) {
    if (!text.len) {
        status_set(st, STATUS_INVALID_ARGUMENT, "there is no JSON; an empty message is {}");
        return NULL;
    }
    struct reader r = {
        .json = json_reader_new(text, PROTO_MAX_DEPTH, st), .arena = arena, .st = st};
    void *message = r.json && advance(&r) ? read_message(&r, type) : NULL;
    if (message && !advance(&r)) /* finds text after the object */
        message = NULL;
    json_reader_free(r.json);
    return message;
}
