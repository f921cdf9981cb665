#include "test/support/mutation.h"

#include "test/support/format_assert.h"

enum { ROUNDS = 5000 };

static void damage(uint8_t *bytes, size_t len, uint64_t *seed) {
    static const uint8_t telling[] = {0, 1, 2, 0x7f, 0x80, 0xff};
    for (uint32_t edits = 1 + random_below(seed, 3); edits; edits--) {
        uint8_t *byte = &bytes[random_below(seed, (uint32_t)len)];
        if (random_below(seed, 2))
            *byte = telling[random_below(seed, sizeof telling)];
        else
            *byte = (uint8_t)((unsigned)*byte ^ 1U << random_below(seed, 8));
    }
}

static void read_damaged(struct str input, mutation_reader *read) {
    uint64_t seed = 1;
    int accepted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        size_t len = round % 8 ? input.len : 1 + random_below(&seed, (uint32_t)input.len);
        uint8_t *copy = malloc(len);
        assert_non_null(copy);
        memcpy(copy, input.ptr, len);
        damage(copy, len, &seed);
        struct format_result result = {0};
        bool ok = read(str_bytes(copy, len), &result, ST);
        free(copy);
        if (ok)
            assert_true(format_result_is_sound(&result));
        else
            assert_int_equal(test_status.code, STATUS_INVALID_ARGUMENT);
        accepted += ok;
        format_result_release(&result);
    }
    assert_in_range(accepted, 1, ROUNDS - 1);
}

struct reading {
    struct str input;
    mutation_reader *read;
};

static bool attempt(void *arg, struct status *st) {
    const struct reading *reading = arg;
    struct format_result result = {0};
    bool ok = reading->read(reading->input, &result, st);
    format_result_release(&result);
    return ok;
}

void mutation_check(struct str input, mutation_reader *read) {
    read_damaged(input, read);
    testing_fail_each_allocation(attempt, &(struct reading){input, read});
}

void mutation_check_file(const char *path, mutation_reader *read) {
    struct buf bytes = {0};
    testing_read_file(path, &bytes);
    mutation_check(buf_view(&bytes), read);
    buf_release(&bytes);
}
