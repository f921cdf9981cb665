/* OTLP as JSON is rewritten as protobuf, so that one reader serves both. The tables hold the fields
 * that it uses; others are passed over, as OTLP asks of a receiver. */
#include <ctype.h>

#include "pkg/codec/base64.h"
#include "pkg/codec/json.h"
#include "pkg/codec/wire.h"
#include "pkg/format/otlp/dictionary.h"
#include "pkg/format/otlp/otlp.h"
#include "pkg/format/otlp/otlp.pb.h"

/* Bounds the recursion below. A level of nested values takes at most four of JSON. */
enum { MAX_DEPTH = 16 + 4 * OTLP_MAX_VALUE_DEPTH };

enum kind { MESSAGE, TEXT, SIGNED, UNSIGNED, FIXED64, SPAN_ID, TRACE_ID, OBSOLETE };

/* A message is a list of these that ends in {0}. */
struct field {
    const char *name;
    uint32_t number;
    enum kind kind;
    const struct field *message;
    bool repeated;
};

#define ONE(type, name, kind, message) \
    { #name, otlp_##type##_##name##_tag, kind, message, false }
#define MANY(type, name, kind, message) \
    { #name, otlp_##type##_##name##_tag, kind, message, true }

static const struct field any_value[6];

static const struct field key_value[] = {
    ONE(KeyValue, key, TEXT, NULL),
    ONE(KeyValue, value, MESSAGE, any_value),
    ONE(KeyValue, key_strindex, SIGNED, NULL),
    {0},
};
static const struct field array_value[] = {MANY(ArrayValue, values, MESSAGE, any_value), {0}};
static const struct field kvlist_value[] = {MANY(KeyValueList, values, MESSAGE, key_value), {0}};
static const struct field any_value[6] = {
    ONE(AnyValue, string_value, TEXT, NULL),
    ONE(AnyValue, int_value, SIGNED, NULL),
    ONE(AnyValue, array_value, MESSAGE, array_value),
    ONE(AnyValue, kvlist_value, MESSAGE, kvlist_value),
    ONE(AnyValue, string_value_strindex, SIGNED, NULL),
    {0},
};
static const struct field attribute[] = {
    ONE(KeyValueAndUnit, key_strindex, SIGNED, NULL),
    ONE(KeyValueAndUnit, value, MESSAGE, any_value),
    {0},
};
static const struct field link[] = {
    ONE(Link, trace_id, TRACE_ID, NULL),
    ONE(Link, span_id, SPAN_ID, NULL),
    {0},
};
static const struct field mapping[] = {
    ONE(Mapping, memory_start, UNSIGNED, NULL),     ONE(Mapping, memory_limit, UNSIGNED, NULL),
    ONE(Mapping, file_offset, UNSIGNED, NULL),      ONE(Mapping, filename_strindex, SIGNED, NULL),
    MANY(Mapping, attribute_indices, SIGNED, NULL), {0},
};
static const struct field function[] = {
    ONE(Function, name_strindex, SIGNED, NULL),
    ONE(Function, system_name_strindex, SIGNED, NULL),
    ONE(Function, filename_strindex, SIGNED, NULL),
    ONE(Function, start_line, SIGNED, NULL),
    {0},
};
static const struct field line[] = {
    ONE(Line, function_index, SIGNED, NULL),
    ONE(Line, line, SIGNED, NULL),
    {0},
};
static const struct field location[] = {
    ONE(Location, mapping_index, SIGNED, NULL),
    ONE(Location, address, UNSIGNED, NULL),
    MANY(Location, lines, MESSAGE, line),
    {.name = "line", .kind = OBSOLETE},
    {0},
};
static const struct field stack[] = {MANY(Stack, location_indices, SIGNED, NULL), {0}};
static const struct field dictionary[] = {
    MANY(ProfilesDictionary, mapping_table, MESSAGE, mapping),
    MANY(ProfilesDictionary, location_table, MESSAGE, location),
    MANY(ProfilesDictionary, function_table, MESSAGE, function),
    MANY(ProfilesDictionary, link_table, MESSAGE, link),
    MANY(ProfilesDictionary, string_table, TEXT, NULL),
    MANY(ProfilesDictionary, attribute_table, MESSAGE, attribute),
    MANY(ProfilesDictionary, stack_table, MESSAGE, stack),
    {0},
};
static const struct field sample[] = {
    ONE(Sample, stack_index, SIGNED, NULL),
    MANY(Sample, attribute_indices, SIGNED, NULL),
    ONE(Sample, link_index, SIGNED, NULL),
    MANY(Sample, values, SIGNED, NULL),
    MANY(Sample, timestamps_unix_nano, FIXED64, NULL),
    {0},
};
static const struct field value_type[] = {
    ONE(ValueType, type_strindex, SIGNED, NULL),
    ONE(ValueType, unit_strindex, SIGNED, NULL),
    {0},
};
static const struct field profile[] = {
    ONE(Profile, sample_type, MESSAGE, value_type), MANY(Profile, samples, MESSAGE, sample),
    ONE(Profile, time_unix_nano, FIXED64, NULL),    ONE(Profile, duration_nano, UNSIGNED, NULL),
    ONE(Profile, period_type, MESSAGE, value_type), ONE(Profile, period, SIGNED, NULL),
    {.name = "sample", .kind = OBSOLETE},           {0},
};
static const struct field scope[] = {
    MANY(InstrumentationScope, attributes, MESSAGE, key_value),
    {0},
};
static const struct field scope_profiles[] = {
    ONE(ScopeProfiles, scope, MESSAGE, scope),
    MANY(ScopeProfiles, profiles, MESSAGE, profile),
    {0},
};
static const struct field resource[] = {MANY(Resource, attributes, MESSAGE, key_value), {0}};
static const struct field resource_profiles[] = {
    ONE(ResourceProfiles, resource, MESSAGE, resource),
    MANY(ResourceProfiles, scope_profiles, MESSAGE, scope_profiles),
    {0},
};
static const struct field request[] = {
    MANY(ExportProfilesServiceRequest, resource_profiles, MESSAGE, resource_profiles),
    ONE(ExportProfilesServiceRequest, dictionary, MESSAGE, dictionary),
    {0},
};

struct rewriter {
    struct json_reader *json;
    struct json_token token;
    struct buf out;
};

/* A key is the field's name, as it is or in lowerCamelCase. */
static bool key_names(struct str key, const char *name) {
    if (str_is(key, name))
        return true;
    size_t at = 0;
    for (; *name && at < key.len; name++, at++)
        if (key.ptr[at] != (*name == '_' ? toupper((unsigned char)*++name) : *name))
            return false;
    return !*name && at == key.len;
}

static bool expected(const struct rewriter *r, const char *name, const char *what,
                     struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "line %zu: %s must be %s", json_line(r->json),
                       name, what);
}

static bool write_number(struct rewriter *r, const struct field *field, struct status *st) {
    int64_t number = 0;
    uint64_t bits = 0;
    if (field->kind == SIGNED ? !json_to_i64(&r->token, &number) : !json_to_u64(&r->token, &bits))
        return expected(r, field->name, "an integer of 64 bits", st);
    wire_put_key(&r->out, field->number, field->kind == FIXED64 ? WIRE_FIXED64 : WIRE_VARINT);
    if (field->kind == FIXED64)
        buf_u64le(&r->out, bits);
    else
        buf_varint(&r->out, field->kind == SIGNED ? (uint64_t)number : bits);
    return true;
}

/* OTLP says hex, and protobuf's own mapping says base64. The length tells them apart. */
static bool write_id(struct rewriter *r, const struct field *field, struct status *st) {
    uint8_t id[16];
    size_t size = field->kind == SPAN_ID ? 8 : 16;
    if (str_unhex(r->token.text, id, size)) {
        wire_put_bytes(&r->out, field->number, str_bytes(id, size));
        return true;
    }
    size_t begun = wire_begin(&r->out, field->number);
    bool ok = base64_decode(r->token.text, &r->out, st);
    wire_end(&r->out, begun);
    return buf_ok(&r->out, st) && (ok || expected(r, field->name, "hex or base64", st));
}

static bool write_members(struct rewriter *r, const char *name, const struct field *fields,
                          struct status *st);

static bool write_value(struct rewriter *r, const struct field *field, struct status *st) {
    if (field->kind == MESSAGE) {
        size_t begun = wire_begin(&r->out, field->number);
        bool ok = write_members(r, field->name, field->message, st);
        wire_end(&r->out, begun);
        return ok;
    }
    if (field->kind == SIGNED || field->kind == UNSIGNED || field->kind == FIXED64)
        return write_number(r, field, st);
    if (r->token.kind != JSON_STRING)
        return expected(r, field->name, "a string", st);
    if (field->kind != TEXT)
        return write_id(r, field, st);
    wire_put_bytes(&r->out, field->number, r->token.text);
    return true;
}

static bool write_field(struct rewriter *r, const struct field *field, struct status *st) {
    if (field->kind == OBSOLETE) {
        status_set(st, STATUS_INVALID_ARGUMENT, "line %zu: there is no field \"%s\" any more",
                   json_line(r->json), field->name);
        return otlp_blame_version(st);
    }
    if (!field->repeated)
        return write_value(r, field, st);
    if (r->token.kind != JSON_ARRAY)
        return expected(r, field->name, "an array", st);
    while (json_next(r->json, &r->token, st)) {
        if (r->token.kind == JSON_CLOSE)
            return true;
        if (!write_value(r, field, st))
            return false;
    }
    return false;
}

static bool write_members(struct rewriter *r, const char *name, const struct field *fields,
                          struct status *st) {
    if (r->token.kind != JSON_OBJECT)
        return expected(r, name, "an object", st);
    while (json_next(r->json, &r->token, st)) {
        if (r->token.kind == JSON_CLOSE)
            return true;
        const struct field *field = fields;
        while (field->name && !key_names(r->token.text, field->name))
            field++;
        if (!json_next(r->json, &r->token, st))
            return false;
        bool wanted = field->name && r->token.kind != JSON_NULL;
        if (wanted ? !write_field(r, field, st) : !json_skip(r->json, &r->token, st))
            return false;
    }
    return false;
}

bool otlp_read_json(struct str json, struct format_result *out, struct status *st) {
    struct rewriter r = {.json = json_reader_new(json, MAX_DEPTH, st)};
    bool ok = r.json && json_next(r.json, &r.token, st) &&
              write_members(&r, "the request", request, st) && json_next(r.json, &r.token, st) &&
              buf_ok(&r.out, st);
    json_reader_free(r.json);
    ok = ok ? otlp_read(buf_view(&r.out), out, st) : status_wrap(st, "OTLP");
    buf_release(&r.out);
    return ok;
}
