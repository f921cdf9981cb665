#include "ingest/routes/multipart.h"

#include "pkg/rpc/header.h"

enum { MAX_BOUNDARY = 200 }; /* the RFC allows 70 */

bool multipart_detect(struct str content_type) {
    return header_is(header_main_value(content_type), "multipart/form-data");
}

/* Takes a parameter's value, and the semicolon after it, off `rest`. Escapes are left in. */
static struct str take_value(struct str *rest) {
    struct str s = str_trim(*rest), value, ignored;
    if (!str_has_prefix(s, STR("\""))) {
        str_cut(s, ';', &value, rest);
        return str_trim(value);
    }
    size_t end = 1;
    while (end < s.len && s.ptr[end] != '"')
        end += s.ptr[end] == '\\' ? 2 : 1;
    str_cut(str_slice(s, end, s.len), ';', &ignored, rest);
    return str_slice(s, 1, end);
}

/* Of a header's value, such as `form-data; name="profile"`. Empty if it is absent. */
static struct str parameter(struct str header, const char *name) {
    struct str key, rest;
    str_cut(header, ';', &key, &rest);
    while (str_cut(rest, '=', &key, &rest)) {
        struct str value = take_value(&rest);
        if (header_is(str_trim(key), name))
            return value;
    }
    return STR("");
}

static bool read_part(struct str part, struct multipart_file *files, size_t count,
                      struct status *st) {
    struct str disposition = {0}, line, name, value;
    while (part.len) {
        if (!str_cut(part, '\n', &line, &part) && !str_contains(line, STR(":")) &&
            str_trim(line).len)
            return status_fail(st, STATUS_INVALID_ARGUMENT, "a part of the body has no headers");
        if (!str_trim(line).len)
            break;
        if (str_cut(line, ':', &name, &value) && header_is(name, "content-disposition"))
            disposition = value;
    }
    if (!parameter(disposition, "filename").len && !parameter(disposition, "filename*").len)
        return true;
    name = parameter(disposition, "name");
    for (size_t i = 0; i < count; i++)
        if (str_is(name, files[i].name) && !files[i].content.len)
            files[i].content = part;
    return true;
}

struct delimiter {
    size_t start, end; /* of its line, with the line break after it */
    bool last, crlf;
};

/* The first line from `from` on that is "--", the boundary, and perhaps "--". */
static bool find_delimiter(struct str body, size_t from, struct str boundary,
                           struct delimiter *out) {
    for (struct str line, rest = str_slice(body, from, body.len); rest.len;) {
        out->start = body.len - rest.len;
        str_cut(rest, '\n', &line, &rest);
        if (!str_has_prefix(line, STR("--")) ||
            !str_has_prefix(str_slice(line, 2, line.len), boundary))
            continue;
        struct str tail = str_trim(str_slice(line, 2 + boundary.len, line.len));
        out->end = body.len - rest.len;
        out->last = str_is(tail, "--");
        out->crlf = str_has_suffix(line, STR("\r"));
        if (out->last || !tail.len)
            return true;
    }
    return false;
}

bool multipart_read(struct str content_type, struct str body, struct multipart_file *files,
                    size_t count, struct status *st) {
    struct str boundary = parameter(content_type, "boundary");
    if (!boundary.len || boundary.len > MAX_BOUNDARY)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the multipart content type needs a boundary of 1 to %d bytes",
                           MAX_BOUNDARY);
    struct delimiter open, close;
    if (!find_delimiter(body, 0, boundary, &open))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the multipart body lacks its boundary");
    for (; !open.last; open = close) {
        if (!find_delimiter(body, open.end, boundary, &close))
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "the multipart body ends without its closing boundary");
        /* The line break before a delimiter belongs to it. */
        struct str part = str_slice(body, open.end, close.start - 1);
        part.len -= open.crlf && str_has_suffix(part, STR("\r"));
        if (!read_part(part, files, count, st))
            return false;
    }
    return true;
}
