/* Values as people read them. */
#ifndef FORMAT_UNITS_H
#define FORMAT_UNITS_H
#include "pkg/base/str.h"

/* What a profile's values measure, such as cpu in nanoseconds. Either may be empty. */
struct measure {
    struct str type, unit;
};

struct units_text { /* ASCII, so its length is its width */
    char text[32];
};

/* Times and sizes to three digits ("1.25 s", "340 ms", "12.5 MiB"), and anything else as a plain
 * number ("20,000"), without its unit. */
struct units_text units_format(struct str unit, int64_t value);

/* The same for a difference, which may be a fraction: "+1.25 s", "-3", "0". */
struct units_text units_format_change(struct str unit, double change);

/* The same two for a table's cell. A long time is in whole seconds ("2,448 s"), since minutes and
 * hours are hard to compare with the seconds in other rows. */
struct units_text units_cell(struct str unit, int64_t value);
struct units_text units_cell_change(struct str unit, double change);

/* Whether it is neither a time nor a size. */
bool units_is_count(struct str unit);

/* For drawings, where room is short: `unit`, or if its values are plain numbers up to a `largest`
 * of many digits, one that shortens them ("1.25 M"). */
struct str units_brief(struct str unit, int64_t largest);

/* "12.5%"; "0%" only for a part of 0, and "100%" only for the whole. */
struct units_text units_percent(int64_t part, int64_t whole);

struct units_phrase {
    char text[96];
};

/* A part beside the rest: "990 of 1,000 (99.0%)". */
struct units_phrase units_part_of(struct str unit, int64_t part, int64_t rest);
#endif
