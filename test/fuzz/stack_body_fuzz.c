/* The bodies of /ingest that are no kind of file: lines, trie and tree. */
#include "ingest/routes/stack_formats.h"
#include "test/fuzz/fuzz.h"
#include "test/unit/format_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct format *const formats[] = {&body_lines, &body_trie, &body_tree};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const struct format_options options = {.format = formats[i], .max_bytes = 1 << 20};
        struct format_result result = {0};
        struct status st = {0};
        if (format_read(str_bytes(data, size), &options, &result, &st))
            assert(format_result_is_sound(&result));
        else
            fuzz_check_refusal(&st);
        format_result_release(&result);
    }
    return 0;
}
