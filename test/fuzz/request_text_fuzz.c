/* The small parsers of a request's text: its query string, the name of an upload, and headers. */
#include "ingest/routes/name.h"
#include "pkg/base/percent.h"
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
    return 0;
}
