#include "pkg/codec/when.h"

#include <stdio.h>
#include <time.h>

#include "pkg/base/clock.h"
#include "pkg/base/mem.h"

enum { MAX_TEXT = 64 };
#define DIGITS "0123456789"

static const struct unit {
    const char *letter, *word; /* the word may be cut short after three letters */
    int64_t length;
} units[] = {
    {"ms", "milliseconds", CLOCK_MILLISECOND},
    {"s", "seconds", CLOCK_SECOND},
    {"m", "minutes", CLOCK_MINUTE},
    {"h", "hours", CLOCK_HOUR},
    {"d", "days", CLOCK_DAY},
    {"w", "weeks", 7 * CLOCK_DAY},
    {"M", "months", 30 * CLOCK_DAY},
    {"y", "years", 365 * CLOCK_DAY},
};

static int64_t number_of(struct str digits) {
    int64_t number = 0;
    for (size_t i = 0; i < digits.len; i++)
        number = when_add(when_scale(number, 10), digits.ptr[i] - '0');
    return number;
}

static bool take_field(struct str *s, size_t width, int most, int *out) {
    uint64_t value;
    if (s->len < width || !str_to_u64(str_slice(*s, 0, width), &value) || value > (uint64_t)most)
        return false;
    *out = (int)value;
    *s = str_slice(*s, width, s->len);
    return true;
}

/* The nanoseconds of ".25"; 0 if no point follows. */
static int64_t take_fraction(struct str *s) {
    struct str digits = str_take_prefix(s, STR(".")) ? str_take_run(s, DIGITS, true) : STR("");
    int64_t fraction = 0;
    for (size_t i = 0; i < 9; i++)
        fraction = fraction * 10 + (i < digits.len ? digits.ptr[i] - '0' : 0);
    return fraction;
}

static bool take_date(struct str *s, const char *separator, int64_t *out) {
    int year, month, day;
    if (!take_field(s, 4, 9999, &year) || !str_take_prefix(s, str_from(separator)) ||
        !take_field(s, 2, 12, &month) || !str_take_prefix(s, str_from(separator)) ||
        !take_field(s, 2, 31, &day) || year <= 1900)
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *out = when_scale(timegm(&date), CLOCK_SECOND);
    return date.tm_mon == month - 1; /* timegm moves a day that does not exist to another month */
}

static bool take_hours_and_minutes(struct str *s, int64_t *out) {
    int hours, minutes;
    if (!take_field(s, 2, 23, &hours) || !str_take_prefix(s, STR(":")) ||
        !take_field(s, 2, 59, &minutes))
        return false;
    *out = hours * CLOCK_HOUR + minutes * CLOCK_MINUTE;
    return true;
}

static bool parse_rfc3339(struct str s, int64_t *out) {
    if (!take_date(&s, "-", out))
        return false;
    if (!s.len)
        return true;
    int64_t time, zone = 0;
    int seconds = 0;
    if (!str_take_prefix(&s, STR("T")) && !str_take_prefix(&s, STR(" ")))
        return false;
    if (!take_hours_and_minutes(&s, &time))
        return false;
    if (str_take_prefix(&s, STR(":")) && !take_field(&s, 2, 60, &seconds))
        return false;
    time += seconds * CLOCK_SECOND + take_fraction(&s);
    bool west = str_take_prefix(&s, STR("-"));
    /* A URL turns a bare + into a space. */
    if (west || str_take_prefix(&s, STR("+")) || str_take_prefix(&s, STR(" "))) {
        if (!take_hours_and_minutes(&s, &zone))
            return false;
    } else {
        (void)str_take_prefix(&s, STR("Z"));
    }
    *out = when_add(*out, west ? time + zone : time - zone);
    return !s.len;
}

/* A Unix time of our era shows its unit by how many digits it has. */
static int64_t unit_of_timestamp(size_t digits) {
    switch (digits) {
    case 13:
        return CLOCK_MILLISECOND;
    case 16:
        return 1000;
    case 19:
        return 1;
    default:
        return CLOCK_SECOND;
    }
}

static bool parse_number(struct str s, int64_t *out) {
    struct str date = s;
    if (s.len == 8 && take_date(&date, "", out))
        return true;
    struct str digits = str_take_run(&s, DIGITS, true);
    int64_t unit = s.len ? CLOCK_SECOND : unit_of_timestamp(digits.len);
    *out = when_add(when_scale(number_of(digits), unit), take_fraction(&s));
    return digits.len && !s.len;
}

static int64_t unit_length(struct str name) {
    struct str stem = str_has_suffix(name, STR("s")) ? str_slice(name, 0, name.len - 1) : name;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (str_is(name, units[i].letter) ||
            (stem.len >= 3 && str_has_prefix(str_from(units[i].word), stem)))
            return units[i].length;
    return 0;
}

static bool parse_offset(struct str s, int64_t now, int64_t *out) {
    bool named = str_take_prefix(&s, STR("now"));
    *out = now;
    if (!s.len)
        return true;
    bool back = str_take_prefix(&s, STR("-"));
    /* After "now", the + may have become a space. */
    if (!back && !str_take_prefix(&s, STR("+")) && !named)
        return false;
    do {
        struct str digits = str_take_run(&s, DIGITS, true);
        int64_t unit = unit_length(str_take_run(&s, DIGITS, false));
        if (!digits.len || !unit)
            return false;
        *out = when_add(*out, when_scale(number_of(digits), back ? -unit : unit));
    } while (s.len);
    return true;
}

bool when_parse(struct str text, int64_t now, int64_t *out, struct status *st) {
    if (text.len <= MAX_TEXT) {
        char kept[MAX_TEXT] = "";
        struct str s = {kept, 0};
        for (size_t i = 0; i < text.len; i++)
            if (text.ptr[i] != ' ' && text.ptr[i] != '_' && text.ptr[i] != ',')
                kept[s.len++] = text.ptr[i];
        if (parse_number(s, out) || parse_offset(s, now, out) || parse_rfc3339(text, out))
            return true;
    }
    return status_fail(st, STATUS_INVALID_ARGUMENT,
                       "\"%.*s\" is not a time: write now, now-1h, Unix seconds or milliseconds, "
                       "or 2024-01-31T12:00:00Z",
                       STR_ARG(text));
}

static struct tm utc_of(int64_t time) {
    struct tm utc = {0};
    (void)gmtime_r(&(time_t){time / CLOCK_SECOND}, &utc); /* every such year fits in an int */
    return utc;
}

struct when_text when_format(int64_t time) {
    struct when_text out = {""};
    struct tm utc = utc_of(time);
    (void)strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%SZ", &utc);
    return out;
}

struct when_text when_format_http(int64_t time) {
    struct when_text out = {""};
    struct tm utc = utc_of(time);
    (void)strftime(out.text, sizeof out.text, "%a, %d %b %Y %H:%M:%S GMT", &utc);
    return out;
}

struct when_text when_format_ms(int64_t time) {
    struct when_text out = when_format(time);
    size_t zone = strcspn(out.text, "Z");
    (void)snprintf(out.text + zone, sizeof out.text - zone, ".%03dZ",
                   (int)(time % CLOCK_SECOND / CLOCK_MILLISECOND));
    return out;
}
