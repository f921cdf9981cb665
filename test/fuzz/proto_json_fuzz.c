/* The codec of the API: a message that is read, as JSON or from the wire, survives both forms. */
#include "api/push/v1/push.pb-c.h"
#include "api/querier/v1/querier.pb-c.h"
#include "pkg/base/mem.h"
#include "pkg/codec/proto.h"
#include "test/fuzz/fuzz.h"

static void check_round_trip(const ProtobufCMessageDescriptor *type, const void *message) {
    struct buf json = {0}, wire = {0}, again = {0};
    struct arena arena = {0};
    struct status st = {0};
    bool ok = proto_json_write(message, &json, &st) &&
              (message = proto_json_read(type, buf_view(&json), &arena, &st)) &&
              proto_encode(message, &wire, &st) &&
              (message = proto_decode(type, buf_view(&wire), &arena, &st)) &&
              proto_json_write(message, &again, &st);
    assert(ok && str_equal(buf_view(&json), buf_view(&again)));
    buf_release(&json);
    buf_release(&wire);
    buf_release(&again);
    arena_release(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const ProtobufCMessageDescriptor *const types[] = {
        &querier__v1__select_merge_stacktraces_request__descriptor,
        &querier__v1__select_series_request__descriptor,
        &querier__v1__select_series_response__descriptor,
        &querier__v1__diff_request__descriptor,
        &push__v1__push_request__descriptor,
    };
    struct str bytes = str_bytes(data, size);
    for (size_t i = 0; i < 2 * COUNT_OF(types); i++) {
        struct arena arena = {.budget = 16 << 20};
        struct status st = {0};
        const void *message =
            (i % 2 ? proto_decode : proto_json_read)(types[i / 2], bytes, &arena, &st);
        if (message)
            check_round_trip(types[i / 2], message);
        else
            fuzz_check_refusal(&st);
        arena_release(&arena);
    }
    return 0;
}
