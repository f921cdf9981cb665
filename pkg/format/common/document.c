#include "pkg/format/common/document.h"

#include <stdarg.h>
#include <stdio.h>

bool document_detect(struct str text) {
    text = str_trim(text);
    struct str rest = str_trim(str_slice(text, 1, text.len));
    if (str_has_prefix(text, STR("{")))
        return !rest.len || rest.ptr[0] == '"' || str_is(rest, "}");
    return str_has_prefix(text, STR("[")) && (str_has_prefix(rest, STR("{")) || str_is(rest, "]"));
}

/* The offset of the quote that closes a string, or the end. */
static size_t string_end(struct str text, size_t at) {
    while (at < text.len && text.ptr[at] != '"')
        at += text.ptr[at] == '\\' ? 2 : 1;
    return at;
}

bool document_has_key(struct str text, const char *key) {
    text = str_trim(text);
    if (!document_detect(text) || text.ptr[0] != '{')
        return false;
    size_t depth = 1;
    bool at_key = true;
    for (size_t at = 1; at < text.len && depth; at++) {
        char c = text.ptr[at];
        if (c == '"') {
            size_t end = string_end(text, at + 1);
            if (at_key && str_is(str_slice(text, at + 1, end), key))
                return true;
            at = end;
            at_key = false;
        } else if (c == ',') {
            at_key = depth == 1;
        } else {
            depth += c == '{' || c == '[';
            depth -= c == '}' || c == ']';
        }
    }
    return false;
}

static bool advance(struct document *d) {
    if (!document_ok(d))
        return false;
    if (d->unentered && !json_skip(d->reader, &d->token, &d->status))
        return false;
    if (!json_next(d->reader, &d->token, &d->status))
        return false;
    d->unentered = d->token.kind == JSON_OBJECT || d->token.kind == JSON_ARRAY;
    return d->token.kind != JSON_CLOSE && d->token.kind != JSON_END;
}

void document_open(struct document *d, struct str text) {
    *d = (struct document){0};
    d->reader = json_reader_new(text, DOCUMENT_MAX_DEPTH, &d->status);
    (void)advance(d);
}

bool document_close(struct document *d, struct status *st) {
    (void)advance(d); /* to learn of text after the document */
    json_reader_free(d->reader);
    if (!document_ok(d))
        *st = d->status;
    return document_ok(d);
}

bool document_check(struct str text, struct status *st) {
    struct document d;
    document_open(&d, text);
    return document_close(&d, st);
}

void document_fail(struct document *d, const char *fmt, ...) {
    if (!document_ok(d))
        return;
    char cause[sizeof d->status.message];
    va_list args;
    va_start(args, fmt);
    (void)vsnprintf(cause, sizeof cause, fmt, args);
    va_end(args);
    status_set(&d->status, STATUS_INVALID_ARGUMENT, "JSON line %zu: %s", json_line(d->reader),
               cause);
}

static void expected(struct document *d, const char *what) {
    if (d->token.kind == JSON_NULL)
        return;
    if (d->key[0])
        document_fail(d, "expected %s in \"%s\"", what, d->key);
    else
        document_fail(d, "expected %s", what);
}

bool document_enter(struct document *d, enum json_kind kind) {
    if (d->token.kind != kind) {
        expected(d, kind == JSON_OBJECT ? "an object" : "an array");
        return false;
    }
    d->unentered = false;
    return document_ok(d);
}

bool document_member(struct document *d) {
    if (!advance(d))
        return false;
    d->key_is_too_long = d->token.text.len >= sizeof d->key;
    size_t len = d->key_is_too_long ? 0 : d->token.text.len;
    memcpy(d->key, d->token.text.ptr, len);
    d->key[len] = '\0';
    return advance(d);
}

bool document_item(struct document *d) {
    return advance(d);
}

int64_t document_integer(struct document *d) {
    int64_t value;
    if (json_to_i64(&d->token, &value))
        return value;
    expected(d, "a whole number");
    return 0;
}

int64_t document_count(struct document *d) {
    int64_t value = document_integer(d);
    if (value >= 0)
        return value;
    expected(d, "a number that is not negative");
    return 0;
}

long double document_number(struct document *d) {
    int64_t whole;
    double value;
    if (d->token.kind == JSON_NUMBER && str_to_i64(d->token.text, &whole))
        return (long double)whole;
    if (json_to_double(&d->token, &value))
        return value;
    expected(d, "a number");
    return 0;
}

struct str document_string(struct document *d) {
    if (d->token.kind == JSON_STRING)
        return d->token.text;
    expected(d, "a string");
    return STR("");
}
