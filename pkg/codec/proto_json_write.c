#include <math.h>

#include "pkg/base/cancel.h"
#include "pkg/codec/base64.h"
#include "pkg/codec/json.h"
#include "pkg/codec/proto.h"
#include "pkg/codec/proto_field.h"
#include "pkg/codec/when.h"

static void write_message(struct buf *out, const ProtobufCMessage *message);

static char *put_digits(char *p, uint64_t value) {
    size_t count = 1;
    for (uint64_t bound = 10; count < 20 && value >= bound; bound *= 10)
        count++;
    for (size_t i = count; i--; value /= 10)
        p[i] = (char)('0' + value % 10);
    return p + count;
}

/* In quotes, with commas between. Flame graphs and profiles are mostly this. */
static void write_wide_integers(struct buf *out, const uint64_t *values, size_t count,
                                bool is_signed) {
    for (size_t i = 0; i < count && buf_reserve(out, sizeof ",\"-18446744073709551615\""); i++) {
        char *p = out->ptr + out->len;
        bool negative = is_signed && values[i] >> 63;
        if (i)
            *p++ = ',';
        *p++ = '"';
        if (negative)
            *p++ = '-';
        p = put_digits(p, negative ? 0 - values[i] : values[i]);
        *p++ = '"';
        out->len = (size_t)(p - out->ptr);
    }
}

static void write_double(struct buf *out, double value) {
    if (isnan(value))
        buf_text(out, "\"NaN\"");
    else if (isinf(value))
        buf_text(out, value < 0 ? "\"-Infinity\"" : "\"Infinity\"");
    else
        json_write_double(out, value);
}

static void write_enum(struct buf *out, const ProtobufCEnumDescriptor *type, int32_t number) {
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
    if (value)
        json_write_string(out, str_from(value->name));
    else
        buf_i64(out, number);
}

/* To the millisecond. */
static void write_timestamp(struct buf *out, const ProtobufCMessage *message) {
    const ProtobufCFieldDescriptor *fields = message->descriptor->fields;
    int64_t seconds = *(const int64_t *)((const char *)message + fields[0].offset);
    int32_t nanos = *(const int32_t *)((const char *)message + fields[1].offset);
    struct when_text text = when_format_ms(when_add(when_scale(seconds, CLOCK_SECOND), nanos));
    json_write_string(out, str_from(text.text));
}

static bool is_timestamp(const ProtobufCMessage *message) {
    return message && message->descriptor->n_fields == 2 &&
           strcmp(message->descriptor->name, "google.protobuf.Timestamp") == 0;
}

static void write_value(struct buf *out, const ProtobufCFieldDescriptor *field, const char *at) {
    enum field_kind kind = field_kind(field);
    union field_value value = {0};
    memcpy(&value, at, field_size(kind));
    switch (kind) {
    case FIELD_I32:
        buf_i64(out, value.i32);
        break;
    case FIELD_U32:
        buf_u64(out, value.u32);
        break;
    case FIELD_I64:
    case FIELD_U64:
        write_wide_integers(out, &value.u64, 1, kind == FIELD_I64);
        break;
    case FIELD_FLOAT:
    case FIELD_DOUBLE:
        write_double(out, kind == FIELD_FLOAT ? value.f32 : value.f64);
        break;
    case FIELD_BOOL:
        buf_text(out, value.flag ? "true" : "false");
        break;
    case FIELD_ENUM:
        write_enum(out, field->descriptor, value.i32);
        break;
    case FIELD_STRING:
        json_write_string(out, str_from(value.string));
        break;
    case FIELD_BYTES:
        buf_byte(out, '"');
        base64_encode(out, str_bytes(value.bytes.data, value.bytes.len));
        buf_byte(out, '"');
        break;
    case FIELD_MESSAGE:
        (is_timestamp(value.message) ? write_timestamp : write_message)(out, value.message);
        break;
    }
}

static void write_list(struct buf *out, const ProtobufCFieldDescriptor *field, const char *base) {
    size_t count = *(const size_t *)(base + field->quantifier_offset);
    const void *items = *(const void *const *)(base + field->offset);
    enum field_kind kind = field_kind(field);
    buf_byte(out, '[');
    if (kind == FIELD_I64 || kind == FIELD_U64) {
        if (cancel_step(count * sizeof(uint64_t), NULL))
            write_wide_integers(out, items, count, kind == FIELD_I64);
    } else {
        for (size_t i = 0, written = out->len; i < count && cancel_step(out->len - written, NULL);
             i++) {
            written = out->len;
            if (i)
                buf_byte(out, ',');
            write_value(out, field, (const char *)items + i * field_size(kind));
        }
    }
    buf_byte(out, ']');
}

static bool is_set(const ProtobufCFieldDescriptor *field, const char *base) {
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return *(const size_t *)(base + field->quantifier_offset) > 0;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return *(const uint32_t *)(base + field->quantifier_offset) == field->id;
    enum field_kind kind = field_kind(field);
    union field_value value = {0};
    memcpy(&value, base + field->offset, field_size(kind));
    if (kind == FIELD_STRING)
        return value.string && *value.string;
    if (kind == FIELD_BYTES)
        return value.bytes.len > 0;
    return field_size(kind) == sizeof value.u32 ? value.u32 != 0 : value.u64 != 0;
}

static void write_name(struct buf *out, const char *name) {
    if (!buf_reserve(out, strlen(name) + 3))
        return;
    char *p = out->ptr + out->len;
    *p++ = '"';
    while ((*p = field_next_json_letter(&name)))
        p++;
    *p++ = '"';
    *p++ = ':';
    out->len = (size_t)(p - out->ptr);
}

/* It recurses no deeper than messages are built, or than PROTO_MAX_DEPTH lets them be read. */
static void write_message(struct buf *out, const ProtobufCMessage *message) {
    buf_byte(out, '{');
    bool first = true;
    for (unsigned i = 0; message && i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const char *base = (const char *)message;
        if (!is_set(field, base))
            continue;
        if (!first)
            buf_byte(out, ',');
        first = false;
        write_name(out, field->name);
        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            write_list(out, field, base);
        else
            write_value(out, field, base + field->offset);
    }
    buf_byte(out, '}');
}

bool proto_json_write(const void *message, struct buf *out, struct status *st) {
    write_message(out, message);
    return cancel_check_current(st) && buf_ok(out, st);
}
