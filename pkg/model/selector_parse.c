/* The grammar, with white space and `#` comments between tokens:
 *
 *     selector = identifier | [identifier] "{" [matcher {"," matcher} [","]] "}"
 *     matcher  = (name | string) ("=" | "!=" | "=~" | "!~") string | string
 *
 * An identifier, which may hold colons, and a string on its own both match `__name__`. */
#include <stdio.h>

#include "pkg/codec/utf8.h"
#include "pkg/model/selector.h"

struct parser {
    struct str text;
    size_t at;
    size_t matcher; /* where the last one began; 0 before the first */
    struct buf name, value;
};

enum { END = -1, QUOTED_BYTES = 40 };

static int peek(const struct parser *p) {
    return p->at < p->text.len ? (unsigned char)p->text.ptr[p->at] : END;
}

/* The end of what has been read of the last matcher. It shows the place to someone who wrote only
 * that part of the selector. */
static struct str just_read(const struct parser *p) {
    size_t from = p->at - p->matcher > QUOTED_BYTES ? p->at - QUOTED_BYTES : p->matcher;
    while (from < p->at && (p->text.ptr[from] & 0xc0) == 0x80)
        from++;
    return p->matcher ? str_trim(str_slice(p->text, from, p->at)) : STR("");
}

static bool fail(const struct parser *p, const char *cause, struct status *st) {
    char place[32] = "the end";
    if (peek(p) != END)
        (void)snprintf(place, sizeof place, "byte %zu", p->at + 1);
    struct str read = just_read(p);
    if (!read.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "%s at %s", cause, place);
    return status_fail(st, STATUS_INVALID_ARGUMENT, "%s at %s, after '%.*s'", cause, place,
                       STR_ARG(read));
}

static void skip_space(struct parser *p) {
    for (bool in_comment = false; peek(p) != END; p->at++) {
        int c = peek(p);
        if (c == '\n' || c == '\r')
            in_comment = false;
        else if (c == '#')
            in_comment = true;
        else if (!in_comment && c != ' ' && c != '\t')
            return;
    }
}

static bool take(struct parser *p, const char *token) {
    skip_space(p);
    if (!str_has_prefix(str_slice(p->text, p->at, p->text.len), str_from(token)))
        return false;
    p->at += strlen(token);
    return true;
}

/* Empty if none starts here. */
static struct str take_identifier(struct parser *p, bool with_colons) {
    skip_space(p);
    size_t from = p->at;
    for (;; p->at++) {
        int c = peek(p);
        bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
        if (!letter && !(with_colons && c == ':') && !(p->at > from && c >= '0' && c <= '9'))
            return str_slice(p->text, from, p->at);
    }
}

static bool take_digits(struct parser *p, int count, int base, uint32_t *out) {
    *out = 0;
    for (; count; count--, p->at++) {
        int digit = peek(p) == END ? -1 : str_hex_digit((char)peek(p));
        if (digit < 0 || digit >= base)
            return false;
        *out = *out * (uint32_t)base + (uint32_t)digit;
    }
    return true;
}

/* What follows a backslash. */
static bool take_escape(struct parser *p, int quote, struct buf *out) {
    static const char letters[] = "abfnrtv\\", meanings[] = "\a\b\f\n\r\t\v\\";
    int c = peek(p);
    uint32_t value;
    if (c >= '0' && c <= '7') {
        if (!take_digits(p, 3, 8, &value) || value > 0xff)
            return false;
        buf_byte(out, (char)value);
        return true;
    }
    p->at++;
    const char *letter = c > 0 ? strchr(letters, c) : NULL;
    if (letter) {
        buf_byte(out, meanings[letter - letters]);
    } else if (c == quote) {
        buf_byte(out, (char)c);
    } else if (c == 'x' && take_digits(p, 2, 16, &value)) {
        buf_byte(out, (char)value);
    } else if ((c == 'u' || c == 'U') && take_digits(p, c == 'u' ? 4 : 8, 16, &value) &&
               value <= 0x10ffff && (value < 0xd800 || value > 0xdfff)) {
        utf8_encode(out, value);
    } else {
        return false;
    }
    return true;
}

static bool at_string(struct parser *p) {
    skip_space(p);
    return peek(p) == '"' || peek(p) == '\'' || peek(p) == '`';
}

static bool take_string(struct parser *p, struct buf *out, struct status *st) {
    if (!at_string(p))
        return fail(p, "expected a quoted string", st);
    int quote = peek(p);
    out->len = 0;
    for (p->at++; peek(p) != quote;) {
        int c = peek(p);
        if (c == END || (c == '\n' && quote != '`'))
            return fail(p, "a string is not closed", st);
        size_t begun = p->at++;
        if (c != '\\' || quote == '`') {
            buf_byte(out, (char)c);
        } else if (!take_escape(p, quote, out)) {
            p->at = begun;
            return fail(p, "bad escape (write a backslash as \\\\)", st);
        }
    }
    p->at++;
    return buf_ok(out, st);
}

static bool take_operator(struct parser *p, enum match_op *op) {
    if (take(p, "=~"))
        *op = MATCH_REGEX;
    else if (take(p, "!~"))
        *op = MATCH_NOT_REGEX;
    else if (take(p, "!="))
        *op = MATCH_NOT_EQUAL;
    else if (take(p, "="))
        *op = MATCH_EQUAL;
    else
        return false;
    return true;
}

static bool parse_matcher(struct parser *p, struct selector *selector, struct status *st) {
    bool quoted = at_string(p);
    p->matcher = p->at;
    if (quoted && !take_string(p, &p->name, st))
        return false;
    struct str name = quoted ? buf_view(&p->name) : take_identifier(p, false);
    if (!quoted && !name.len)
        return fail(p, "expected a label name", st);
    enum match_op op;
    if (take_operator(p, &op))
        return take_string(p, &p->value, st) &&
               selector_add(selector, name, op, buf_view(&p->value), st);
    if (quoted)
        return selector_add(selector, STR(LABEL_NAME), MATCH_EQUAL, name, st);
    return fail(p, "expected =, !=, =~ or !~", st);
}

static bool parse_matchers(struct parser *p, struct selector *selector, struct status *st) {
    while (!take(p, "}")) {
        if (!parse_matcher(p, selector, st))
            return false;
        if (!take(p, ","))
            return take(p, "}") || fail(p, "expected , or }", st);
    }
    return true;
}

static bool parse_selector(struct parser *p, struct selector *selector, struct status *st) {
    struct str name = take_identifier(p, true);
    if (name.len && !selector_add(selector, STR(LABEL_NAME), MATCH_EQUAL, name, st))
        return false;
    if (take(p, "{")) {
        if (!parse_matchers(p, selector, st))
            return false;
    } else if (!name.len) {
        return fail(p, "expected { (write {} to match every series)", st);
    }
    skip_space(p);
    return peek(p) == END || fail(p, "unexpected text", st);
}

bool selector_parse(struct selector *selector, struct str text, struct status *st) {
    if (text.len > SELECTOR_MAX_TEXT)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "a selector of %zu bytes is over the limit of %d", text.len,
                           SELECTOR_MAX_TEXT);
    if (!utf8_valid(text))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "a selector is not valid UTF-8");
    struct parser p = {.text = text};
    bool ok = parse_selector(&p, selector, st) || status_wrap(st, "selector '%.*s'", STR_ARG(text));
    buf_release(&p.name);
    buf_release(&p.value);
    return ok;
}
