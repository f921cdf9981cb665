#include "cmd/findings/amount.h"

#include <math.h>

#include "pkg/base/clock.h"
#include "pkg/format/units.h"
#include "pkg/sys/terminal.h"

/* So many significant digits, or all those before the point. */
static void write_number(double size, int digits, struct buf *out) {
    double rounded = size * (1 + 0.5 / pow(10, digits)); /* 9.996 has the decimals of 10 */
    int decimals = size > 0 && size < 1e3 ? digits - 1 - (int)floor(log10(rounded)) : 0;
    if (decimals > 0)
        buf_printf(out, "%.*f", decimals, size);
    else
        buf_text(out, units_format(STR(""), llround(fmin(size, 0x1p62))).text);
}

static struct str noun_of(const struct profile_type *type) {
    if (type->unit.len && !str_is(type->unit, "count"))
        return type->unit;
    if (str_has_prefix(type->sample_type, STR("goroutine")))
        return STR("goroutines");
    return str_has_suffix(type->sample_type, STR("objects")) ? STR("objects") : type->sample_type;
}

void amount_write(const struct profile_type *type, bool is_level, double value, struct buf *out) {
    double size = fabs(value);
    if (str_is(type->sample_type, "cpu") && str_is(type->unit, "nanoseconds")) {
        write_number(size / CLOCK_SECOND, 3, out);
        buf_text(out, " cores");
        return;
    }
    if (units_is_count(type->unit)) {
        write_number(size, 3, out);
        buf_byte(out, ' ');
        terminal_write(out, noun_of(type));
    } else {
        struct units_text change = units_format_change(type->unit, size);
        buf_text(out, change.text + (change.text[0] == '+'));
    }
    buf_text(out, is_level ? "" : "/s");
}

void amount_write_share(double share, struct buf *out) {
    write_number(100 * fabs(share), 2, out);
    buf_byte(out, '%');
}

void amount_write_part_of_service(double share, struct buf *out) {
    if (fabs(share) <= 1) {
        amount_write_share(share, out);
        buf_text(out, " of the service's");
    } else {
        write_number(fabs(share), 2, out);
        buf_text(out, " times the service's mean");
    }
}

void amount_write_count(uint64_t count, const char *noun, struct buf *out) {
    buf_printf(out, "%s %s%s", units_format(STR(""), (int64_t)count).text, noun,
               count == 1 ? "" : "s");
}
