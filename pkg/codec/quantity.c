#include "pkg/codec/quantity.h"

#include <stdio.h>

#include "pkg/base/clock.h"
#include "pkg/base/mem.h"

#define NUMERIC "0123456789."

struct unit {
    const char *name;
    int64_t factor;
};

static const struct unit size_units[] = {
    {"", 1},
    {"k", 1000},
    {"m", 1000000},
    {"g", 1000000000},
    {"t", 1000000000000},
    {"ki", INT64_C(1) << 10},
    {"mi", INT64_C(1) << 20},
    {"gi", INT64_C(1) << 30},
    {"ti", INT64_C(1) << 40},
};

static const struct unit duration_units[] = {
    {"ns", 1},           {"us", 1000},         {"ms", CLOCK_MILLISECOND},
    {"s", CLOCK_SECOND}, {"m", CLOCK_MINUTE},  {"h", CLOCK_HOUR},
    {"d", CLOCK_DAY},    {"w", 7 * CLOCK_DAY}, {"y", 365 * CLOCK_DAY},
};

bool quantity_scaled(struct str text, int64_t unit, int64_t *out) {
    struct str whole, fraction;
    uint64_t units;
    if ((str_cut(text, '.', &whole, &fraction) && !fraction.len) || !str_to_u64(whole, &units))
        return false;
    /* From the last digit to the first, so that nothing is rounded but the result. */
    int64_t part = 0;
    for (size_t i = fraction.len; i--;) {
        int digit = fraction.ptr[i] - '0';
        if (digit < 0 || digit > 9)
            return false;
        part = (part + digit * unit) / 10;
    }
    return !__builtin_mul_overflow(units, unit, out) && !__builtin_add_overflow(*out, part, out);
}

bool quantity_size(struct str text, int64_t *out) {
    struct str number = str_take_run(&text, NUMERIC, true);
    text = str_trim(text);
    if (str_has_suffix(text, STR("B")) || str_has_suffix(text, STR("b")))
        text.len--;
    for (size_t i = 0; i < COUNT_OF(size_units); i++)
        if (str_equal_ignoring_case(text, str_from(size_units[i].name)))
            return quantity_scaled(number, size_units[i].factor, out);
    return false;
}

static bool take_term(struct str *text, int64_t *out) {
    struct str number = str_take_run(text, NUMERIC, true),
               unit = str_take_run(text, NUMERIC, false);
    for (size_t i = 0; i < COUNT_OF(duration_units); i++)
        if (str_is(unit, duration_units[i].name))
            return quantity_scaled(number, duration_units[i].factor, out);
    return false;
}

bool quantity_duration(struct str text, int64_t *out) {
    *out = 0;
    if (str_is(text, "0"))
        return true;
    do {
        int64_t term;
        if (!take_term(&text, &term) || __builtin_add_overflow(*out, term, out))
            return false;
    } while (text.len);
    return true;
}

/* The units descend, and the last is 1. */
static struct quantity_text write_exactly(int64_t value, const struct unit *unit) {
    while (value % unit->factor)
        unit++;
    struct quantity_text out;
    (void)snprintf(out.text, sizeof out.text, "%lld%s", (long long)(value / unit->factor),
                   unit->name);
    return out;
}

struct quantity_text quantity_of_size(int64_t bytes) {
    static const struct unit units[] = {
        {"TiB", INT64_C(1) << 40}, {"TB", 1000000000000}, {"GiB", 1 << 30},
        {"GB", 1000000000},        {"MiB", 1 << 20},      {"MB", 1000000},
        {"KiB", 1 << 10},          {"kB", 1000},          {"B", 1}};
    return write_exactly(bytes, units);
}

struct quantity_text quantity_of_duration(int64_t duration) {
    static const struct unit units[] = {
        {"d", CLOCK_DAY}, {"h", CLOCK_HOUR}, {"m", CLOCK_MINUTE}, {"s", CLOCK_SECOND}, {"ns", 1}};
    return write_exactly(duration, units);
}
