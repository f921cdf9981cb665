/* A radix selection. Most totals in a profile are small and a few are huge, so the first digit is
 * a value's length in bits, and only the values of one length are copied. */
#include "querier/graph/select.h"

#include "pkg/base/mem.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, LENGTHS = 64 };

static inline unsigned bit_length(int64_t value) {
    return 63U - (unsigned)__builtin_clzll((uint64_t)value << 1 | 1);
}

/* The bucket that holds the n-th largest. *n becomes its rank within that bucket. */
static unsigned find_bucket(const size_t *sizes, unsigned bucket_count, size_t *n) {
    unsigned bucket = bucket_count - 1;
    for (; sizes[bucket] < *n; bucket--)
        *n -= sizes[bucket];
    return bucket;
}

/* The values agree in all but their `bits` lowest bits. Overwrites them. */
static int64_t narrow(int64_t *values, size_t count, size_t n, unsigned bits) {
    while (bits > 0 && count > 1) {
        bits = bits > DIGIT_BITS ? bits - DIGIT_BITS : 0;
        size_t sizes[DIGITS] = {0}, left = 0;
        for (size_t i = 0; i < count; i++)
            sizes[values[i] >> bits & (DIGITS - 1)]++;
        int64_t digit = find_bucket(sizes, DIGITS, &n);
        for (size_t i = 0; i < count; i++) {
            int64_t value = values[left] = values[i];
            left += (value >> bits & (DIGITS - 1)) == digit;
        }
        count = left;
    }
    return values[0];
}

bool select_nth_largest(const int64_t *values, size_t count, size_t n, int64_t *out,
                        struct status *st) {
    size_t sizes[LENGTHS] = {0}, found = 0;
    for (size_t i = 0; i < count; i++)
        sizes[bit_length(values[i])]++;
    unsigned length = find_bucket(sizes, LENGTHS, &n);
    int64_t *alike = mem_array(sizes[length] + 1, sizeof *alike, st);
    if (!alike)
        return false;
    for (size_t i = 0; i < count; i++) {
        alike[found] = values[i];
        found += bit_length(values[i]) == length;
    }
    *out = narrow(alike, found, n, length);
    mem_free(alike);
    return true;
}
