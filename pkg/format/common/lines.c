#include "pkg/format/common/lines.h"

#include "pkg/codec/utf8.h"
#include "pkg/format/common/input.h"
#include "pkg/format/common/text.h"

struct lines lines_over(struct str text) {
    bool has_newline = !text.len || memchr(text.ptr, '\n', text.len);
    return (struct lines){.rest = text, .separator = has_newline ? '\n' : '\r'};
}

struct lines lines_from(struct input *input, struct str head) {
    return (struct lines){.rest = head, .separator = '\n', .input = input};
}

/* Keeps the unfinished line, and at least doubles it, so that a long one is searched only a few
 * times. */
static bool refill(struct lines *lines) {
    struct buf *bytes = &lines->input->bytes;
    memmove(bytes->ptr, lines->rest.ptr, lines->rest.len);
    bytes->len = lines->rest.len;
    bool ok = input_fill(lines->input, 2 * bytes->len + 1, &lines->failure);
    lines->rest = ok ? buf_view(bytes) : STR("");
    if (!ok)
        lines->input = NULL;
    return ok;
}

bool lines_next(struct lines *lines, struct str *line) {
    const char *end;
    for (;;) {
        end = lines->rest.len ? memchr(lines->rest.ptr, lines->separator, lines->rest.len) : NULL;
        if (end || !lines->input || lines->input->ended || !refill(lines))
            break;
    }
    struct str rest = lines->rest;
    if (!rest.len)
        return false;
    size_t len = end ? (size_t)(end - rest.ptr) : rest.len, taken = len + (end != NULL);
    lines->rest = (struct str){rest.ptr + taken, rest.len - taken};
    lines->number++;
    /* Files that were joined together have a byte order mark at each seam. */
    *line = text_trim_end(utf8_without_bom((struct str){rest.ptr, len}));
    return true;
}

bool lines_ok(const struct lines *lines, struct status *st) {
    if (lines->failure.code)
        *st = lines->failure;
    return !lines->failure.code;
}

bool lines_next_filled(struct lines *lines, struct str *line) {
    while (lines_next(lines, line))
        if (line->len && line->ptr[0] != '#')
            return true;
    return false;
}

bool lines_refuse_second(const struct lines *lines, const char *what, struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT,
                       "line %zu starts a second %s; give each profile as a file of its own",
                       lines->number, what);
}

void skipped_note(const struct skipped *skipped, const char *why, struct buf *notes) {
    if (skipped->count == 1)
        buf_printf(notes, "skipped line %zu, %s\n", skipped->first, why);
    else if (skipped->count)
        buf_printf(notes, "skipped %zu lines %s; the first is line %zu\n", skipped->count, why,
                   skipped->first);
}
