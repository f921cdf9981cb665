/* The input is a Content-Type, a newline and a body. What is found lies within the body. */
#include "ingest/routes/multipart.h"
#include "pkg/base/mem.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct multipart_file files[] = {{.name = "profile"}, {.name = "sample_type_config"}};
    struct str type, body;
    struct status st = {0};
    if (!str_cut(str_bytes(data, size), '\n', &type, &body) || !multipart_detect(type))
        return 0;
    if (!multipart_read(type, body, files, COUNT_OF(files), &st)) {
        fuzz_check_refusal(&st);
        return 0;
    }
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct str part = files[i].content;
        assert(!part.len || (part.ptr >= body.ptr && part.ptr + part.len <= body.ptr + body.len));
    }
    return 0;
}
