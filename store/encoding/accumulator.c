#include "store/encoding/accumulator.h"

bool accumulator_fit(struct accumulator *accumulator, size_t stack_count, struct status *st) {
    return stack_count <= accumulator->sums.len ||
           (vec_resize(&accumulator->words, stack_count / 4096 + 1, st) &&
            vec_resize(&accumulator->touched, stack_count / 64 + 1, st) &&
            vec_resize(&accumulator->sums, stack_count, st));
}

static size_t take_lowest_bit(uint64_t *bits) {
    size_t bit = (size_t)__builtin_ctzll(*bits);
    *bits &= *bits - 1;
    return bit;
}

bool accumulator_drain(struct accumulator *accumulator, struct entries *out, struct status *st) {
    size_t most = accumulator->additions < accumulator->sums.len ? accumulator->additions
                                                                 : accumulator->sums.len;
    if (!entries_reserve(out, most, st)) {
        accumulator_release(accumulator);
        return false;
    }
    size_t count = 0;
    for (size_t i = 0; i < accumulator->words.len; i++) {
        while (accumulator->words.at[i]) {
            size_t word = i * 64 + take_lowest_bit(&accumulator->words.at[i]);
            for (uint64_t bits = accumulator->touched.at[word]; bits; count++) {
                size_t stack = word * 64 + take_lowest_bit(&bits);
                out->stacks.at[count] = (uint32_t)stack;
                out->values.at[count] = accumulator->sums.at[stack];
                accumulator->sums.at[stack] = 0;
            }
            accumulator->touched.at[word] = 0;
        }
    }
    out->stacks.len = out->values.len = count;
    accumulator->additions = 0;
    return true;
}

void accumulator_release(struct accumulator *accumulator) {
    vec_release(&accumulator->sums);
    vec_release(&accumulator->touched);
    vec_release(&accumulator->words);
    accumulator->additions = 0;
}
