#include "store/encoding/column.h"

#include "pkg/base/gcd.h"

bool entries_reserve(struct entries *entries, size_t count, struct status *st) {
    entries->stacks.len = entries->values.len = 0;
    return vec_reserve(&entries->stacks, count, st) && vec_reserve(&entries->values, count, st);
}

void entries_release(struct entries *entries) {
    vec_release(&entries->stacks);
    vec_release(&entries->values);
}

/* Dividing exactly by odd * 2^shift is a shift and a multiplication by the inverse of `odd`, and
 * the product also tells whether the division was exact. Real division would be most of the cost
 * of writing a column. */
struct divisor {
    uint64_t value, inverse, largest;
    unsigned shift;
};

static struct divisor divisor_of(uint64_t value) {
    unsigned shift = (unsigned)__builtin_ctzll(value);
    uint64_t odd = value >> shift, inverse = odd;
    for (int i = 0; i < 5; i++) /* Newton's method doubles the correct bits, from 3 */
        inverse *= 2 - odd * inverse;
    return (struct divisor){value, inverse, UINT64_MAX / odd, shift};
}

static uint64_t divide(const struct divisor *d, uint64_t n) {
    return (n >> d->shift) * d->inverse;
}

static struct divisor common_divisor(const int64_t *values, size_t count) {
    struct divisor d = divisor_of(count ? (uint64_t)values[0] : 1);
    for (size_t i = 1; i < count && d.value > 1; i++) {
        uint64_t a = (uint64_t)values[i];
        if (a >> d.shift << d.shift == a && divide(&d, a) <= d.largest)
            continue;
        d = divisor_of(gcd(a, d.value));
    }
    return d;
}

static size_t run_length(size_t left) {
    return left < BITPACK_RUN ? left : BITPACK_RUN;
}

bool column_write(const struct entries *entries, struct buf *out, struct column *column,
                  struct status *st) {
    size_t count = entries->stacks.len, start = out->len;
    struct divisor divisor = common_divisor(entries->values.at, count);
    uint64_t gaps[BITPACK_RUN], values[BITPACK_RUN], total = 0;
    uint32_t previous = 0;
    buf_varint(out, divisor.value);
    for (size_t done = 0, run; (run = run_length(count - done)) != 0; done += run) {
        for (size_t i = 0; i < run; i++) {
            uint64_t value = (uint64_t)entries->values.at[done + i];
            gaps[i] = entries->stacks.at[done + i] - previous - 1;
            previous = entries->stacks.at[done + i];
            values[i] = divide(&divisor, value) - 1;
            total += value;
        }
        bitpack_write(gaps, run, out);
        bitpack_write(values, run, out);
    }
    if (out->len - start > INT32_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a column is larger than 2 GiB");
    *column = (struct column){
        .size = (uint32_t)(out->len - start), .count = (uint32_t)count, .total = (int64_t)total};
    return buf_ok(out, st);
}

static bool malformed(struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "a column of samples is malformed");
}

/* Decodes a whole column. It is inlined into its two callers, and `sums` says which it serves. */
static inline __attribute__((always_inline)) bool decode(const struct column *column,
                                                         const char *bytes, uint64_t stack_count,
                                                         uint64_t weight, uint64_t *sums,
                                                         struct entries *out) {
    struct cursor in = cursor_over(str_bytes(bytes, column->size));
    uint64_t gaps[BITPACK_RUN], values[BITPACK_RUN], divisor, stack = 0, total = 0;
    if (!cursor_varint(&in, &divisor))
        return false;
    divisor *= weight;
    for (size_t done = 0, run; (run = run_length(column->count - done)) != 0; done += run) {
        if (!bitpack_read(&in, run, gaps) || !bitpack_read(&in, run, values))
            return false;
#pragma GCC unroll 4
        for (size_t i = 0; i < run; i++) {
            uint64_t value = (values[i] + 1) * divisor;
            stack = (uint32_t)(stack + gaps[i] + 1);
            if (__builtin_expect(stack >= stack_count, 0))
                return false;
            if (sums) {
                sums[stack] += value;
                continue;
            }
            bool ascends = done + i ? stack > out->stacks.at[done + i - 1] : true;
            if (!ascends || (int64_t)value <= 0 || (total += value) > INT64_MAX)
                return false;
            out->stacks.at[done + i] = (uint32_t)stack;
            out->values.at[done + i] = (int64_t)value;
        }
    }
    return !in.left && (sums || total == (uint64_t)column->total);
}

__attribute__((nonnull)) bool column_add(const struct column *column, const char *bytes,
                                         int64_t weight, int64_t *sums, uint32_t stack_count,
                                         struct status *st) {
    return decode(column, bytes, stack_count, (uint64_t)weight, (uint64_t *)sums, NULL) ||
           malformed(st);
}

bool column_read(const struct column *column, const char *bytes, uint32_t stack_count,
                 struct entries *out, struct status *st) {
    if (column->count > stack_count)
        return malformed(st);
    if (!entries_reserve(out, column->count, st))
        return false;
    if (!decode(column, bytes, stack_count, 1, NULL, out))
        return malformed(st);
    out->stacks.len = out->values.len = column->count;
    return true;
}

bool column_runs_open(struct column_runs *runs, const struct column *column, const char *bytes,
                      int64_t weight, uint32_t stack_count, struct status *st) {
    runs->in = cursor_over(str_bytes(bytes, column->size));
    runs->stack = 0;
    runs->stack_count = stack_count;
    runs->left = column->count;
    if (!cursor_varint(&runs->in, &runs->divisor))
        return malformed(st);
    runs->divisor *= (uint64_t)weight;
    return true;
}

bool column_runs_next(struct column_runs *runs, struct status *st) {
    size_t len = runs->len = run_length(runs->left);
    runs->left -= len;
    if (!bitpack_read(&runs->in, len, runs->stacks) || !bitpack_read(&runs->in, len, runs->values))
        return malformed(st);
    uint64_t divisor = runs->divisor, stack_count = runs->stack_count;
    uint32_t stack = (uint32_t)runs->stack;
#pragma GCC unroll 4
    for (size_t i = 0; i < len; i++) {
        runs->stacks[i] = stack += (uint32_t)runs->stacks[i] + 1;
        runs->values[i] = (runs->values[i] + 1) * divisor;
        if (__builtin_expect(stack >= stack_count, 0))
            return malformed(st);
    }
    runs->stack = stack;
    return runs->left || !runs->in.left || malformed(st);
}
