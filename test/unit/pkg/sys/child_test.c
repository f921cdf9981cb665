#include "pkg/sys/child.h"
#include "test/support/testing.h"

#define PROGRAM(...) \
    ((struct child_options){.arguments = (const char *const[]){__VA_ARGS__, NULL}, \
                            .max_output = 1 << 20, \
                            .timeout = CLOCK_MINUTE})

TEST(a_child_filters_more_than_a_pipe_holds) {
    static const char input[1 << 20] = "first";
    struct child_options options = PROGRAM("cat");
    struct buf out = {0};
    options.input = str_bytes(input, sizeof input);
    assert_ok(child_run(&options, &out, ST));
    assert_true(str_equal(buf_view(&out), options.input));
    buf_release(&out);
}

TEST(a_child_fails_with_its_cause) {
    struct buf out = {0};
    assert_fails(child_run(&PROGRAM("fornax-has-no-such-program"), &out, ST), STATUS_NOT_FOUND,
                 "cannot run");
    assert_fails(child_run(&PROGRAM("sh", "-c", "echo no >&2; exit 3"), &out, ST), STATUS_INTERNAL,
                 "sh exited with 3: no");
    assert_fails(child_run(&PROGRAM("yes"), &out, ST), STATUS_RESOURCE_EXHAUSTED, "more than");
    struct child_options slow = PROGRAM("sleep", "600");
    slow.cancel = &(struct cancel){.raised = true};
    assert_fails(child_run(&slow, &out, ST), STATUS_CANCELLED, "cancelled");
    slow.cancel = NULL;
    slow.timeout = CLOCK_MILLISECOND;
    assert_fails(child_run(&slow, &out, ST), STATUS_DEADLINE_EXCEEDED, "did not finish");
    buf_release(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_filters_more_than_a_pipe_holds),
        cmocka_unit_test(a_child_fails_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
