#include "store/tally.h"

bool tally_fit(struct tally *tally, size_t stack_count, struct status *st) {
    return stack_count <= tally->sums.len ||
           (vec_resize(&tally->words, stack_count / 4096 + 1, st) &&
            vec_resize(&tally->touched, stack_count / 64 + 1, st) &&
            vec_resize(&tally->sums, stack_count, st));
}

static size_t take_lowest_bit(uint64_t *bits) {
    size_t bit = (size_t)__builtin_ctzll(*bits);
    *bits &= *bits - 1;
    return bit;
}

bool tally_drain(struct tally *tally, struct entries *out, struct status *st) {
    size_t most = tally->additions < tally->sums.len ? tally->additions : tally->sums.len;
    if (!entries_reserve(out, most, st)) {
        tally_release(tally);
        return false;
    }
    size_t count = 0;
    for (size_t i = 0; i < tally->words.len; i++) {
        while (tally->words.at[i]) {
            size_t word = i * 64 + take_lowest_bit(&tally->words.at[i]);
            for (uint64_t bits = tally->touched.at[word]; bits; count++) {
                size_t stack = word * 64 + take_lowest_bit(&bits);
                out->stacks.at[count] = (uint32_t)stack;
                out->values.at[count] = tally->sums.at[stack];
                tally->sums.at[stack] = 0;
            }
            tally->touched.at[word] = 0;
        }
    }
    out->stacks.len = out->values.len = count;
    tally->additions = 0;
    return true;
}

size_t tally_size(const struct tally *tally) {
    return vec_size(&tally->sums) + vec_size(&tally->touched) + vec_size(&tally->words);
}

void tally_release(struct tally *tally) {
    vec_release(&tally->sums);
    vec_release(&tally->touched);
    vec_release(&tally->words);
    tally->additions = 0;
}
