/* A limits file is refused with a line, or each of its tenants can be found and described. */
#include "tenant/limits.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct status st = {0};
    struct limits *limits = limits_read(str_bytes(data, size), &st);
    if (!limits) {
        fuzz_check_refusal(&st);
        assert(str_has_prefix(str_from(st.message), STR("line ")));
        return 0;
    }
    for (const struct tenant_limits *own = limits->at; own < limits->at + limits->len; own++) {
        assert(limits_of(limits, own->tenant) == own && limits_burst(own) >= 0);
        assert(!label_rules_drop(&own->rules, STR(LABEL_SERVICE)));
    }
    struct buf text = {0};
    limits_describe(limits, &text);
    buf_release(&text);
    limits_release(limits);
    return 0;
}
