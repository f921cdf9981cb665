/* The small parsers of a request's text: its query string, the name of an upload, headers, times,
 * quantities and profile types. */
#include "ingest/routes/name.h"
#include "pkg/base/clock.h"
#include "pkg/codec/percent.h"
#include "pkg/codec/quantity.h"
#include "pkg/codec/when.h"
#include "pkg/model/profile_type.h"
#include "pkg/rpc/header.h"
#include "pkg/rpc/url.h"
#include "test/fuzz/fuzz.h"

static void check_query(struct str text) {
    const struct rpc_header *parameters;
    struct arena arena = {0};
    struct buf query = {0};
    struct status st = {0};
    size_t count;
    if (!url_read_query(text, &arena, &parameters, &count, &st))
        fuzz_check_refusal(&st);
    buf_text(&query, "key=");
    percent_encode(&query, text);
    if (url_read_query(buf_view(&query), &arena, &parameters, &count, &st))
        assert(count == 1 && str_equal(parameters[0].value, text));
    buf_release(&query);
    arena_release(&arena);
}

static void check_timeout(bool (*read)(struct str, int64_t *, struct status *), struct str text) {
    struct status st = {0};
    int64_t timeout;
    if (read(text, &timeout, &st))
        assert(timeout >= 0 && timeout <= HEADER_MAX_TIMEOUT);
    else
        fuzz_check_refusal(&st);
}

/* A time of this era is read again from its written form. */
static void check_time(struct str text) {
    struct status st = {0};
    int64_t time, again;
    if (!when_parse(text, 20000 * CLOCK_DAY, &time, &st)) {
        fuzz_check_refusal(&st);
        return;
    }
    struct when_text written = when_format_ms(time);
    assert(time < 0 || (when_parse(str_from(written.text), 0, &again, &st) &&
                        again == time - time % CLOCK_MILLISECOND));
}

static void check_type(struct str text) {
    struct profile_type type;
    struct buf id = {0};
    struct status st = {0};
    if (profile_type_parse(text, &type, &st))
        profile_type_write(&type, &id);
    else
        fuzz_check_refusal(&st);
    assert(str_has_prefix(text, buf_view(&id)));
    buf_release(&id);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str text = str_bytes(data, size);
    struct app_name name = {0};
    struct status st = {0};
    if (!app_name_parse(text, &name, &st))
        fuzz_check_refusal(&st);
    app_name_release(&name);
    check_query(text);
    check_timeout(header_read_connect_timeout, text);
    check_timeout(header_read_grpc_timeout, text);
    (void)header_accepts_gzip(text);
    check_time(text);
    check_type(text);
    int64_t amount;
    assert(!quantity_size(text, &amount) || amount >= 0);
    assert(!quantity_duration(text, &amount) || amount >= 0);
    return 0;
}
