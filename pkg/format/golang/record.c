#include "pkg/format/golang/record.h"

#include "pkg/codec/utf8.h"
#include "pkg/format/common/text.h"

enum { LAST_CHARACTER = 0x10ffff };

bool go_record_parse_place(struct str text, struct str *file, int64_t *line) {
    size_t colon = str_find_last(text, STR(":"));
    if (colon == STR_NONE)
        return false;
    struct str digits = str_slice(text, colon + 1, text.len);
    *file = text_trim_start(str_slice(text, 0, colon));
    return digits.len && text_is_digit(digits.ptr[0]) && str_to_i64(digits, line);
}

/* Text has "[...]" where a binary profile has the shapes of a generic function, which ingest
 * removes. A binary profile has no runtime.goexit, to which every goroutine would return. */
bool go_record_frame(struct go_record *record, struct profile_frame frame, struct status *st) {
    const struct str shapes = STR("[...]");
    size_t at = str_find(frame.name, shapes);
    uint32_t location;
    if (str_is(frame.name, "runtime.goexit"))
        return true;
    if (at != STR_NONE) {
        record->name.len = 0;
        buf_str(&record->name, str_slice(frame.name, 0, at));
        buf_str(&record->name, str_slice(frame.name, at + shapes.len, frame.name.len));
        frame.name = buf_view(&record->name);
    }
    return buf_ok(&record->name, st) && profile_add_frame(record->profile, &frame, &location, st) &&
           vec_push(&record->stack, location, st);
}

bool go_record_label(struct go_record *record, struct str name, struct str value,
                     struct status *st) {
    return !name.len || !value.len ||
           profile_add_label(record->profile, name, value, &record->sample, st);
}

/* `s` starts after the backslash. */
static bool take_escape(struct str *s, struct buf *out) {
    static const char letters[] = "abfnrtv\\\"", meanings[] = "\a\b\f\n\r\t\v\\\"";
    if (!s->len)
        return false;
    char letter = s->ptr[0];
    const char *simple = memchr(letters, letter, sizeof letters - 1);
    size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    uint64_t code;
    if (simple)
        buf_byte(out, meanings[simple - letters]);
    else if (!text_to_hex(str_slice(*s, 1, 1 + digits), &code) || code > LAST_CHARACTER)
        return false;
    else if (letter == 'x')
        buf_byte(out, (char)code);
    else
        utf8_encode(out, (uint32_t)code);
    *s = str_slice(*s, 1 + digits, s->len);
    return true;
}

/* A string in Go's syntax. */
static bool take_quoted(struct str *s, struct buf *out) {
    out->len = 0;
    if (!text_take(s, STR("\"")))
        return false;
    for (;;) {
        buf_str(out, str_take_run(s, "\"\\", false));
        if (text_take(s, STR("\"")))
            return true;
        if (!text_take(s, STR("\\")) || !take_escape(s, out))
            return false;
    }
}

bool go_record_labels(struct go_record *record, struct str text, struct status *st) {
    struct buf *name = &record->name, *value = &record->value;
    for (bool more = text_take(&text, STR("{")); more; more = text_take(&text, STR(","))) {
        if (!take_quoted(&text, name) || !text_take(&text, STR(":")) || !take_quoted(&text, value))
            break;
        if (!go_record_label(record, buf_view(name), buf_view(value), st))
            return false;
    }
    return buf_ok(name, st) && buf_ok(value, st);
}

bool go_record_finish(struct go_record *record, const int64_t *values, struct status *st) {
    struct sample sample = record->sample;
    size_t depth = record->stack.len;
    record->sample = (struct sample){0};
    record->stack.len = 0;
    return profile_add_stack(record->profile, record->stack.at, depth, &sample, st) &&
           profile_add_sample(record->profile, sample, values, st);
}

void go_record_release(struct go_record *record) {
    vec_release(&record->stack);
    buf_release(&record->name);
    buf_release(&record->value);
}
