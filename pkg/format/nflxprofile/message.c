/* Every repeated field and string is a nanopb callback, as its own arrays hold only 65,535 items.
 * nanopb calls one again until a packed field is used up, so both encodings of numbers work. */
#include "pkg/format/nflxprofile/message.h"

#include <pb_decode.h>

#include "pkg/format/common/reader.h"
#include "pkg/format/nflxprofile/nflxprofile.pb.h"

struct decoder {
    struct profile *profile;
    struct nflx_message *message;
    struct buf scratch;
    struct status failure; /* ours; nanopb keeps its own in the stream */
    struct nano nano;      /* for lists of numbers; it fails into the same */
};

/* The argument of a callback. */
struct target {
    struct decoder *decoder;
    void *out;
};

#define CALLBACK(function, decoder, out) \
    ((pb_callback_t){.funcs.decode = (function), .arg = &(struct target){(decoder), (out)}})

static bool on_delta(pb_istream_t *stream, const pb_field_t *field, void **arg) {
    struct decoder *d = ((struct target *)*arg)->decoder;
    double value;
    (void)field;
    return pb_decode_fixed64(stream, &value) && vec_push(&d->message->deltas, value, &d->failure);
}

/* Without the white space around it, which is how flamegraph.py shows names. */
static bool on_string(pb_istream_t *stream, const pb_field_t *field, void **arg) {
    const struct target *target = *arg;
    struct decoder *d = target->decoder;
    size_t len = stream->bytes_left;
    (void)field;
    if (!buf_reserve(&d->scratch, len))
        return buf_ok(&d->scratch, &d->failure);
    return pb_read(stream, (pb_byte_t *)d->scratch.ptr, len) &&
           profile_add_string(d->profile, str_trim(str_bytes(d->scratch.ptr, len)), target->out,
                              &d->failure);
}

static bool on_frame(pb_istream_t *stream, const pb_field_t *field, void **arg) {
    struct decoder *d = ((struct target *)*arg)->decoder;
    uint32_t name = 0, libtype = 0, file = 0, location;
    nflx_StackFrame decoded = {
        .function_name = CALLBACK(on_string, d, &name),
        .libtype = CALLBACK(on_string, d, &libtype),
        .file.file_name = CALLBACK(on_string, d, &file),
    };
    (void)field;
    if (!pb_decode(stream, nflx_StackFrame_fields, &decoded))
        return false;
    struct profile_frame frame = {
        .name = profile_str(d->profile, name),
        .kind = profile_str(d->profile, libtype),
        .file = profile_str(d->profile, file),
        .line = file ? decoded.file.line : 0,
    };
    return reader_placed_frame(d->profile, frame, 0, &location, &d->failure) &&
           vec_push(&d->message->frames, location, &d->failure);
}

static bool on_node(pb_istream_t *stream, const pb_field_t *field, void **arg) {
    struct decoder *d = ((struct target *)*arg)->decoder;
    struct nflx_message *m = d->message;
    struct nflx_node node = {.first_child = m->children.len, .first_frame = m->frames.len};
    nflx_NodeEntry entry = {
        .value.function_name = CALLBACK(on_string, d, &node.name),
        .value.libtype = CALLBACK(on_string, d, &node.libtype),
        .value.children = NANO_VARINTS(&d->nano, &m->children),
        .value.stack = CALLBACK(on_frame, d, NULL),
    };
    uint32_t index;
    (void)field;
    if (!pb_decode(stream, nflx_NodeEntry_fields, &entry) ||
        !numtab_intern(&m->node_ids, entry.key, &index, &d->failure) ||
        !vec_resize(&m->nodes, m->node_ids.len, &d->failure))
        return false;
    node.parent = entry.value.parent;
    node.pid = entry.value.pid;
    node.child_count = m->children.len - node.first_child;
    node.depth = m->frames.len - node.first_frame;
    m->nodes.at[index] = node;
    return true;
}

static bool on_param(pb_istream_t *stream, const pb_field_t *field, void **arg) {
    static const char *const names[NFLX_FLAGS] = {
        [NFLX_CPU] = "has_samples_cpu",       [NFLX_PID] = "has_samples_pid",
        [NFLX_TID] = "has_samples_tid",       [NFLX_VALUE] = "hasValues",
        [NFLX_NODE_STACK] = "has_node_stack", [NFLX_PARENT] = "has_parent",
    };
    struct decoder *d = ((struct target *)*arg)->decoder;
    uint32_t key = 0, value = 0;
    nflx_ParamEntry entry = {.key = CALLBACK(on_string, d, &key),
                             .value = CALLBACK(on_string, d, &value)};
    (void)field;
    if (!pb_decode(stream, nflx_ParamEntry_fields, &entry))
        return false;
    for (size_t i = 0; i < NFLX_FLAGS; i++)
        if (str_is(profile_str(d->profile, key), names[i]))
            d->message->flags[i] = str_is(profile_str(d->profile, value), "true");
    return true;
}

bool nflx_decode(struct str bytes, struct profile *profile, struct nflx_message *message,
                 struct status *st) {
    struct decoder d = {.profile = profile, .message = message, .nano.st = &d.failure};
    nflx_Profile decoded = {
        .samples = NANO_VARINTS(&d.nano, &message->samples),
        .time_deltas = CALLBACK(on_delta, &d, NULL),
        .nodes = CALLBACK(on_node, &d, NULL),
        .params = CALLBACK(on_param, &d, NULL),
        .samples_cpu = NANO_VARINTS(&d.nano, &message->columns[NFLX_CPU]),
        .samples_pid = NANO_VARINTS(&d.nano, &message->columns[NFLX_PID]),
        .samples_tid = NANO_VARINTS(&d.nano, &message->columns[NFLX_TID]),
        .samples_value = NANO_VARINTS(&d.nano, &message->columns[NFLX_VALUE]),
    };
    pb_istream_t stream = pb_istream_from_buffer((const pb_byte_t *)bytes.ptr, bytes.len);
    bool ok = pb_decode(&stream, nflx_Profile_fields, &decoded);
    message->start = decoded.start_time;
    message->end = decoded.end_time;
    buf_release(&d.scratch);
    if (d.failure.code)
        *st = d.failure;
    else if (!ok)
        status_set(st, STATUS_INVALID_ARGUMENT, "the nflxprofile is cut off or damaged (%s)",
                   PB_GET_ERROR(&stream));
    return ok && !d.failure.code;
}

void nflx_release(struct nflx_message *message) {
    vec_release(&message->samples);
    for (size_t i = 0; i < NFLX_COLUMNS; i++)
        vec_release(&message->columns[i]);
    vec_release(&message->deltas);
    numtab_release(&message->node_ids);
    vec_release(&message->nodes);
    vec_release(&message->children);
    vec_release(&message->frames);
}
