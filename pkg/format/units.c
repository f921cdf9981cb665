#include "pkg/format/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "pkg/base/mem.h"

struct scale {
    const char *symbol;
    double size; /* in the smallest of its kind */
};

/* Each list ascends, and ends in a row of zeros. */
static const struct scale times[] = {{"ns", 1},     {"us", 1e3},   {"ms", 1e6}, {"s", 1e9},
                                     {"min", 60e9}, {"h", 3600e9}, {NULL, 0}};
static const struct scale sizes[] = {{"B", 1},        {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                     {"GiB", 0x1p30}, {"TiB", 0x1p40}, {"PiB", 0x1p50},
                                     {"EiB", 0x1p60}, {NULL, 0}};

static const struct scale counts[] = {{"", 1},     {"k", 1e3},  {"M", 1e6},  {"G", 1e9},
                                      {"T", 1e12}, {"P", 1e15}, {"E", 1e18}, {NULL, 0}};

#define BRIEF_COUNT "brief count"
enum { BRIEF_FROM = 10000000 };

static const struct unit {
    const char *name;
    const struct scale *scales;
    double size;
} units[] = {
    {"nanoseconds", times, 1},
    {"ns", times, 1},
    {"lock_nanoseconds", times, 1},
    {"microseconds", times, 1e3},
    {"us", times, 1e3},
    {"milliseconds", times, 1e6},
    {"ms", times, 1e6},
    {"seconds", times, 1e9},
    {"bytes", sizes, 1},
    {"byte", sizes, 1},
    {"kilobytes", sizes, 0x1p10},
    {BRIEF_COUNT, counts, 1},
};

static const struct unit *find_unit(struct str name) {
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (str_is(name, units[i].name))
            return &units[i];
    return NULL;
}

/* Three significant digits, or all those before the point. */
static int decimals_for(double size) {
    if (size >= 99.95)
        return 0;
    return size >= 9.995 ? 1 : 2;
}

/* The smallest scale that needs at most three digits, so 90 s is not written in minutes. */
static struct units_text scaled(const char *sign, const struct unit *unit, double size) {
    struct units_text out;
    const struct scale *scale = unit->scales;
    size *= unit->size;
    while (scale[1].symbol && size / scale->size >= 999.5)
        scale++;
    size /= scale->size;
    int decimals = scale == unit->scales && size == floor(size) ? 0 : decimals_for(size);
    (void)snprintf(out.text, sizeof out.text, "%s%.*f%s%s", sign, decimals, size,
                   *scale->symbol ? " " : "", scale->symbol);
    return out;
}

static struct units_text grouped(const char *sign, uint64_t size) {
    struct units_text out = {{sign[0]}};
    char digits[24], *next = out.text + strlen(sign);
    int count = snprintf(digits, sizeof digits, "%" PRIu64, size);
    for (int i = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return out;
}

struct units_text units_format(struct str unit, int64_t value) {
    const struct unit *known = value ? find_unit(unit) : NULL;
    const char *sign = value < 0 ? "-" : "";
    uint64_t size = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    return known ? scaled(sign, known, (double)size) : grouped(sign, size);
}

struct units_text units_format_change(struct str unit, double change) {
    const struct unit *known = find_unit(unit);
    const char *sign = change < 0 ? "-" : "+";
    double size = fabs(change);
    struct units_text out = {"0"};
    if (size < 0.005)
        return out;
    if (size >= 0x1p64)
        (void)snprintf(out.text, sizeof out.text, "%+.3g", change);
    else if (known)
        out = scaled(sign, known, size);
    else if (decimals_for(size) && size != floor(size))
        (void)snprintf(out.text, sizeof out.text, "%+.*f", decimals_for(size), change);
    else
        out = grouped(sign, (uint64_t)round(size));
    return out;
}

/* Replaces `text` if that is a time in minutes or hours. */
static struct units_text in_seconds(struct units_text text, struct str unit, const char *sign,
                                    double size) {
    const struct unit *known = find_unit(unit);
    double seconds = known && known->scales == times ? size * known->size / 1e9 : 0;
    if (seconds < 999.5 || seconds >= 0x1p64)
        return text;
    (void)snprintf(text.text, sizeof text.text, "%.29s s",
                   grouped(sign, (uint64_t)round(seconds)).text);
    return text;
}

struct units_text units_cell(struct str unit, int64_t value) {
    return in_seconds(units_format(unit, value), unit, value < 0 ? "-" : "", fabs((double)value));
}

struct units_text units_cell_change(struct str unit, double change) {
    return in_seconds(units_format_change(unit, change), unit, change < 0 ? "-" : "+",
                      fabs(change));
}

bool units_is_count(struct str unit) {
    return !find_unit(unit);
}

struct str units_brief(struct str unit, int64_t largest) {
    return find_unit(unit) || largest < BRIEF_FROM ? unit : STR(BRIEF_COUNT);
}

struct units_text units_percent(int64_t part, int64_t whole) {
    struct units_text out;
    double percent = whole ? 100 * ((double)part / (double)whole) : 0;
    if (!part || !whole)
        return (struct units_text){"0%"};
    if (part == whole)
        return (struct units_text){"100%"};
    if (fabs(percent) < 0.05)
        return (struct units_text){"<0.1%"};
    if (percent >= 99.95 && part < whole)
        return (struct units_text){">99.9%"};
    (void)snprintf(out.text, sizeof out.text, "%.1f%%", percent);
    return out;
}

struct units_phrase units_part_of(struct str unit, int64_t part, int64_t rest) {
    struct units_phrase out;
    int64_t whole;
    if (__builtin_add_overflow(part, rest, &whole))
        whole = INT64_MAX;
    (void)snprintf(out.text, sizeof out.text, "%s of %s (%.8s)", units_format(unit, part).text,
                   units_format(unit, whole).text, units_percent(part, whole).text);
    return out;
}
