#include "pkg/format/otlp/json.h"

#include "pkg/codec/proto.h"
#include "pkg/format/otlp/dictionary.h"
#include "pkg/format/otlp/json.pb-c.h"

/* OTLP writes IDs in hex, where protobuf's own mapping has base64. Senders use both. */
static size_t id_size(const ProtobufCFieldDescriptor *field) {
    return strcmp(field->name, "span_id") == 0 ? OTLP_SPAN_ID_SIZE : OTLP_TRACE_ID_SIZE;
}

/* OTLP asks a receiver to pass over unknown keys. These two are the old names of `lines` and
 * `samples`, so passing over them would lose the profile without a word. */
static bool refuse_old_key(const ProtobufCMessageDescriptor *type, struct str key,
                           struct status *st) {
    bool old_lines = type == &otlp__location__descriptor && str_is(key, "line");
    bool old_samples = type == &otlp__profile__descriptor && str_is(key, "sample");
    if (!old_lines && !old_samples)
        return true;
    status_set(st, STATUS_INVALID_ARGUMENT, "there is no field \"%.*s\" any more", STR_ARG(key));
    return otlp_blame_version(st);
}

bool otlp_json_to_protobuf(struct str json, struct buf *out, struct status *st) {
    static const struct proto_json_dialect dialect = {
        .max_depth = 16 + 4 * OTLP_MAX_VALUE_DEPTH, /* a nested value takes up to four levels */
        .hex_size = id_size,
        .check_unknown_key = refuse_old_key,
    };
    return proto_json_to_wire(&otlp__export_profiles_service_request__descriptor, json, &dialect,
                              out, st);
}
