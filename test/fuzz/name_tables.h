/* Looking up addresses all over a table of names. */
#ifndef TEST_FUZZ_NAME_TABLES_H
#define TEST_FUZZ_NAME_TABLES_H
#include <assert.h>

#include "pkg/codec/utf8.h"
#include "symdb/native/table.h"

static inline bool fuzz_walk_chunk(struct str chunk, struct status *st) {
    for (uint64_t address = 0; address <= UINT32_MAX; address += 1 + address / 8) {
        struct table_frame frames[TABLE_MAX_DEPTH];
        struct table_function function;
        size_t count;
        if (!table_frames(chunk, address, frames, &count, st))
            return false;
        for (size_t i = 0; i < count; i++) {
            if (!table_function(chunk, &frames[i], &function, st))
                return false;
            assert(utf8_is_clean(function.name) && frames[i].line >= 0);
        }
    }
    return true;
}

static inline bool fuzz_walk_table(struct str table, struct status *st) {
    struct table_footer footer;
    struct buf plain = {0};
    bool ok = table_check(&footer, table, st);
    for (size_t i = 0; ok && i < footer.chunks.len; i++) {
        const struct table_chunk *chunk = &footer.chunks.at[i];
        uint64_t address;
        uint32_t found;
        (void)table_address_at(&footer, chunk->address, &address);
        assert(table_chunk_of(&footer, chunk->address, &found) && found >= i);
        ok = table_expand(chunk, str_bytes(table.ptr + chunk->offset, chunk->size), &plain, st) &&
             fuzz_walk_chunk(buf_view(&plain), st);
    }
    table_footer_release(&footer);
    buf_release(&plain);
    return ok;
}
#endif
