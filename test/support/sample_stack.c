#include "test/support/sample_stack.h"

#include "test/support/testing.h"

void add_sample(struct profile *profile, const uint32_t *locations, size_t depth, int64_t value) {
    struct ids stack = {0};
    struct sample sample = {0};
    while (depth--)
        assert_ok(vec_push(&stack, locations[depth], ST));
    assert_ok(profile_add_stack(profile, stack.at, stack.len, &sample, ST) &&
              profile_add_sample(profile, sample, &value, ST));
    vec_release(&stack);
}
