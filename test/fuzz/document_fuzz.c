/* A tenant's document: what is read can be searched, and is written as it is read. Its entries are
 * also tried as those of a list of uploads, of rules and of their progress. */
#include "querier/analysis/rules/progress.h"
#include "tenant/adhoc.h"
#include "test/fuzz/fuzz.h"

static void try_as_rule(const struct document_entry *entry, struct arena *arena) {
    struct status st = {0};
    struct stored_rule stored;
    struct rule_progress progress;
    if (rulebook_decode(entry, arena, &stored, &st))
        assert(rule_check(stored_rule_newest(&stored), &st) || st.code == STATUS_INVALID_ARGUMENT ||
               st.code == STATUS_RESOURCE_EXHAUSTED);
    else
        assert(st.code == STATUS_DATA_LOSS);
    if (rule_progress_decode(entry, 60000, &progress, &st))
        rule_progress_close(&progress, progress.evaluated + 1, 1);
    else
        assert(st.code == STATUS_DATA_LOSS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct status st = {0};
    struct arena arena = {0};
    struct document document = {.arena = &arena}, copy = {.arena = &arena};
    struct buf once = {0}, twice = {0};
    if (document_decode(str_bytes(data, size), &document, &st)) {
        for (size_t i = 0; i < document.len; i++) {
            struct adhoc upload;
            assert(document_find(&document, document.at[i].key) == &document.at[i]);
            assert(adhoc_decode(&document.at[i], &arena, &upload, &st) ||
                   st.code == STATUS_DATA_LOSS);
            try_as_rule(&document.at[i], &arena);
        }
        document_encode(&document, &once);
        assert(document_decode(buf_view(&once), &copy, &st));
        document_encode(&copy, &twice);
        assert(str_equal(buf_view(&once), buf_view(&twice)));
    } else {
        assert(st.code == STATUS_DATA_LOSS || st.code == STATUS_FAILED_PRECONDITION);
    }
    buf_release(&once);
    buf_release(&twice);
    arena_release(&arena);
    return 0;
}
