/* A table of names, and the same bytes as an expanded chunk of one. */
#include "test/fuzz/fuzz.h"
#include "test/fuzz/name_tables.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct status st = {0};
    assert(fuzz_walk_table(str_bytes(data, size), &st) || st.code == STATUS_DATA_LOSS ||
           st.code == STATUS_FAILED_PRECONDITION);
    assert(fuzz_walk_chunk(str_bytes(data, size), &st) || st.code == STATUS_DATA_LOSS);
    return 0;
}
