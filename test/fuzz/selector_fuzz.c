/* A selector that parses is written as text that gives the same matchers. */
#include "pkg/model/selector.h"
#include "test/fuzz/fuzz.h"

static void check_rewritten(const struct selector *selector) {
    struct selector again = {0};
    struct buf text = {0};
    struct status st = {0};
    selector_write(selector, &text);
    bool parsed = selector_parse(&again, buf_view(&text), &st);
    assert(parsed && again.len == selector->len);
    for (size_t i = 0; i < again.len; i++) {
        const struct matcher *a = &selector->at[i], *b = &again.at[i];
        assert(a->op == b->op && str_equal(a->name, b->name) && str_equal(a->value, b->value));
        assert(matcher_accepts(a, a->name) == matcher_accepts(b, a->name));
    }
    selector_release(&again);
    buf_release(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct selector selector = {0};
    struct status st = {0};
    if (selector_parse(&selector, str_bytes(data, size), &st))
        check_rewritten(&selector);
    else
        fuzz_check_refusal(&st);
    selector_release(&selector);
    return 0;
}
