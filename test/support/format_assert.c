#include "test/support/format_assert.h"

bool read_and_dump(struct str bytes, const struct format_options *options, struct buf *out,
                   struct status *st) {
    struct format_result result = {0};
    bool ok = format_read(bytes, options ? options : OPTIONS(0), &result, st);
    if (ok) {
        assert_true(format_result_is_sound(&result));
        format_result_dump(&result, out);
    }
    format_result_release(&result);
    return ok && buf_ok(out, st);
}

void assert_reads(struct str bytes, const struct format_options *options, const char *expected) {
    struct buf dump = {0};
    assert_ok(read_and_dump(bytes, options, &dump, ST));
    assert_str(buf_view(&dump), expected);
    buf_release(&dump);
}

void assert_file_reads(const char *path, const struct format_options *options,
                       const char *expected) {
    struct buf bytes = {0};
    testing_read_file(path, &bytes);
    assert_reads(buf_view(&bytes), options, expected);
    buf_release(&bytes);
}

void assert_refused(struct str bytes, const struct format_options *options, const char *part) {
    struct buf dump = {0};
    assert_fails(read_and_dump(bytes, options, &dump, ST), STATUS_INVALID_ARGUMENT, part);
}

void assert_edit_refused(const char *path, const char *old, const char *replacement,
                         const char *part) {
    struct buf bytes = {0}, edited = {0};
    testing_read_file(path, &bytes);
    size_t at = str_find(buf_view(&bytes), str_from(old));
    assert_int_not_equal(at, STR_NONE);
    buf_add(&edited, bytes.ptr, at);
    buf_text(&edited, replacement);
    buf_str(&edited, str_slice(buf_view(&bytes), at + strlen(old), bytes.len));
    assert_refused(buf_view(&edited), NULL, part);
    buf_release(&bytes);
    buf_release(&edited);
}
