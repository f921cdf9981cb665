#include "pkg/format/nano.h"

#include <pb_decode.h>

bool nano_decode(struct nano *nano, struct str bytes, const pb_msgdesc_t *fields, void *message,
                 const char *what) {
    pb_istream_t stream = pb_istream_from_buffer((const pb_byte_t *)bytes.ptr, bytes.len);
    nano->message = bytes;
    if (pb_decode_ex(&stream, fields, message, PB_DECODE_NOINIT))
        return true;
    if (nano->reported)
        return false;
    return status_fail(nano->st, STATUS_INVALID_ARGUMENT, "%s is malformed: %s", what,
                       stream.errmsg ? stream.errmsg
                                     : "a field is cut short or of the wrong wire type");
}

/* A callback is not told the wire type. But nanopb hands it a number in a buffer of its own, and
 * only a length-delimited field in place. */
static bool view(const struct nano *nano, pb_istream_t *stream, struct str *out) {
    if ((uintptr_t)stream->state - (uintptr_t)nano->message.ptr > nano->message.len)
        return false;
    *out = str_bytes(stream->state, stream->bytes_left);
    return pb_read(stream, NULL, stream->bytes_left);
}

static bool note_outcome(struct nano *nano, bool ok) {
    nano->reported = !ok;
    return ok;
}

bool nano_take_bytes(pb_istream_t *stream, const pb_field_t *field, void **arg) {
    (void)field;
    const struct nano_target *target = *arg;
    return view(target->nano, stream, target->bytes);
}

bool nano_take_list(pb_istream_t *stream, const pb_field_t *field, void **arg) {
    (void)field;
    const struct nano_target *target = *arg;
    struct str item;
    return view(target->nano, stream, &item) &&
           note_outcome(target->nano, vec_push(target->list, item, target->nano->st));
}

bool nano_take_varint(pb_istream_t *stream, const pb_field_t *field, void **arg) {
    (void)field;
    const struct nano_target *target = *arg;
    while (stream->bytes_left) {
        uint64_t value;
        if (!pb_decode_varint(stream, &value) ||
            !note_outcome(target->nano, vec_push(target->numbers, value, target->nano->st)))
            return false;
    }
    return true;
}

bool nano_count_fixed64(pb_istream_t *stream, const pb_field_t *field, void **arg) {
    (void)field;
    const struct nano_target *target = *arg;
    if (stream->bytes_left % sizeof(uint64_t))
        return false;
    *target->count += stream->bytes_left / sizeof(uint64_t);
    return pb_read(stream, NULL, stream->bytes_left);
}
