#include "test/support/testing.h"

#include <stdio.h>

_Thread_local struct status test_status;

void testing_fail(const char *call, const char *file, int line) {
    print_error("%s failed: %s: %s\n", call, status_code_name(ST->code), ST->message);
    _fail(file, line);
    abort();
}

void testing_check_failure(bool succeeded, enum status_code code, const char *part,
                           const char *file, int line) {
    if (!succeeded && ST->code == code && strstr(ST->message, part))
        return;
    print_error("expected %s with \"%s\", got %s: %s\n", status_code_name(code), part,
                succeeded ? "success" : status_code_name(ST->code), succeeded ? "" : ST->message);
    _fail(file, line);
}

void testing_check_str(struct str actual, const char *expected, const char *file, int line) {
    if (str_is(actual, expected))
        return;
    print_error("expected:\n%s\ngot:\n%.*s\n", expected, (int)actual.len,
                actual.len ? actual.ptr : "");
    _fail(file, line);
}

void testing_read_file(const char *path, struct buf *out) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        testing_fail(path, __FILE__, __LINE__);
    char piece[4096];
    for (size_t got; (got = fread(piece, 1, sizeof piece, file)) > 0;)
        buf_add(out, piece, got);
    assert_int_equal(fclose(file), 0);
    assert_ok(buf_ok(out, ST));
}

void testing_fail_each_allocation(bool (*attempt)(void *arg, struct status *st), void *arg) {
    assert_ok(attempt(arg, ST)); /* lets metrics make their series */
    for (uint64_t n = 1;; n++) {
        size_t before = mem_used();
        mem_fail_nth(n);
        bool ok = attempt(arg, ST);
        bool reached = mem_fail_nth(0) == 0;
        if (mem_used() != before)
            fail_msg("%zd bytes leak when allocation %zu fails", (ssize_t)(mem_used() - before),
                     (size_t)n);
        assert_ok(ok || (reached && ST->code == STATUS_RESOURCE_EXHAUSTED));
        if (!reached)
            return;
    }
}
