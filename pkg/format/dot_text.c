#include "pkg/format/dot_text.h"

#include <ctype.h>

#include "pkg/codec/utf8.h"

enum {
    LINE_BYTES = 20,
    MAX_LINES = 5,
    MAX_TEXT_BYTES = 600, /* escaped, two of these stay within Graphviz's 16 KiB for a string */
};

#define ELLIPSIS "\xe2\x80\xa6"

/* Graphviz expands `\N` and the like, and entities. In a tooltip it unescapes backslashes twice. */
static void write_escaped(struct buf *out, struct str text, bool in_tooltip) {
    for (size_t at = 0, len; at < text.len; at += len ? len : 1) {
        uint32_t c = 0;
        len = utf8_decode(str_slice(text, at, text.len), &c);
        if (at >= MAX_TEXT_BYTES) {
            buf_text(out, ELLIPSIS);
            return;
        }
        if (!len || c < ' ' || (c >= 0x7f && c < 0xa0) || c == 0xfffe || c == 0xffff)
            utf8_encode(out, 0xfffd); /* XML has no way to write most of these */
        else if (c == '"')
            buf_text(out, "\\\"");
        else if (c == '\\')
            buf_text(out, in_tooltip ? "\\\\\\\\" : "\\\\");
        else if (c == '&')
            buf_text(out, "&amp;");
        else
            buf_add(out, text.ptr + at, len);
    }
}

void dot_text_plain(struct buf *out, struct str text) {
    write_escaped(out, text, false);
}

void dot_text_tooltip(struct buf *out, struct str text) {
    write_escaped(out, text, true);
}

static bool is_version(struct str s) {
    size_t end = 1;
    while (end < s.len && isdigit((unsigned char)s.ptr[end]))
        end++;
    return end > 1 && end < s.len && s.ptr[0] == 'v' && s.ptr[end] == '.';
}

/* `github.com/a/b/c.(*T).f` gives `c.(*T).f`. A package named for its version keeps its parent. */
static struct str without_directories(struct str name) {
    struct str rest = name;
    size_t last_dot = str_find_last(name, STR("."));
    for (size_t i = 0; last_dot != STR_NONE && i < last_dot; i++) {
        char c = name.ptr[i];
        if (!isalnum((unsigned char)c) && !(c && strchr("/.-_~@%", c)))
            break;
        struct str after = str_slice(name, i + 1, name.len);
        if (c == '/' && !is_version(after))
            rest = after;
    }
    return rest;
}

/* How much goes on the next line: up to a separator, else up to a word, else all that fits. */
static size_t line_length(struct str text) {
    if (text.len <= LINE_BYTES)
        return text.len;
    size_t at_word = 0, at_character = LINE_BYTES;
    for (size_t len = LINE_BYTES; len >= LINE_BYTES / 4; len--) {
        unsigned char last = (unsigned char)text.ptr[len - 1], next = (unsigned char)text.ptr[len];
        if (last && strchr(".:/ ,", last) && next != last)
            return len;
        if (!at_word && (last == '_' || next == '(' || (islower(last) && isupper(next))))
            at_word = len;
    }
    while (at_character > LINE_BYTES - 3 && (text.ptr[at_character] & 0xc0) == 0x80)
        at_character--;
    return at_word ? at_word : at_character;
}

void dot_text_function(struct buf *out, struct str name) {
    struct str rest = name.len > LINE_BYTES ? without_directories(name) : name;
    for (size_t line = 0; rest.len && line < MAX_LINES; line++) {
        size_t len = line_length(rest);
        buf_text(out, line ? "\\n" : "");
        write_escaped(out, str_slice(rest, 0, len), false);
        rest = str_slice(rest, len, rest.len);
    }
    buf_text(out, rest.len ? ELLIPSIS : "");
}
