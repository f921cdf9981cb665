/* The bodies of /ingest that are no kind of file: lines, trie and tree. */
#include "ingest/routes/stack_formats.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_read(&body_lines, str_bytes(data, size));
    fuzz_read(&body_trie, str_bytes(data, size));
    fuzz_read(&body_tree, str_bytes(data, size));
    return 0;
}
