#include "pkg/sys/log.h"

#include <stdio.h>

#include "pkg/base/clock.h"
#include "pkg/codec/json.h"
#include "pkg/codec/when.h"

enum { LONGEST_VALUE = 2048, BURST = 20 };

static enum log_level least_level = LOG_LEVEL_INFO;
static enum log_format line_format;

void log_configure(enum log_level least, enum log_format format) {
    least_level = least;
    line_format = format;
}

static bool needs_quotes(struct str s) {
    for (size_t i = 0; i < s.len; i++)
        if (s.ptr[i] <= ' ' || s.ptr[i] > '~' || strchr("\"=\\", s.ptr[i]))
            return true;
    return !s.len;
}

static void add_field(struct buf *line, struct log_field field) {
    bool json = line_format == LOG_FORMAT_JSON;
    if (json)
        buf_printf(line, "%c\"%s\":", line->len ? ',' : '{', field.key);
    else
        buf_printf(line, "%s%s=", line->len ? " " : "", field.key);
    struct str text = str_slice(field.text, 0, LONGEST_VALUE);
    if (field.is_number)
        buf_i64(line, field.number);
    else if (json || needs_quotes(text))
        json_write_string(line, text);
    else
        buf_str(line, text);
}

void log_write(enum log_level level, const char *message, const struct log_field *fields) {
    static const char *const names[] = {"debug", "info", "warn", "error"};
    if (level < least_level)
        return;
    struct when_text stamp = when_format_ms(clock_unix());

    struct buf line = {0};
    add_field(&line, LOG_TEXT("ts", stamp.text));
    add_field(&line, LOG_TEXT("level", names[level]));
    add_field(&line, LOG_TEXT("msg", message));
    for (; fields->key; fields++)
        add_field(&line, *fields);
    buf_text(&line, line_format == LOG_FORMAT_JSON ? "}\n" : "\n");
    if (line.failed) /* out of memory: the message alone */
        (void)fprintf(stderr, "%s\n", message);
    else
        (void)fwrite(line.ptr, 1, line.len, stderr);
    buf_release(&line);
}

bool log_allowed(struct log_limit *limit) {
    int64_t now = clock_steady();
    int_fast64_t paid = atomic_load(&limit->paid_until);
    do {
        if (paid - now >= (BURST - 1) * CLOCK_SECOND + CLOCK_SECOND / 2)
            return false;
    } while (!atomic_compare_exchange_weak(&limit->paid_until, &paid,
                                           (paid > now ? paid : now) + CLOCK_SECOND));
    return true;
}
