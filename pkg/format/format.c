#include "pkg/format/format.h"

#include "pkg/codec/gzip.h"
#include "pkg/codec/utf8.h"
#include "pkg/format/common/foreign.h"
#include "pkg/format/common/input.h"
#include "pkg/format/common/lines.h"
#include "pkg/format/common/text.h"

/* From the surest test to the loosest. */
static const struct format *const formats[] = {
    &format_gperftools, &format_nflxprofile, &format_jfr,        &format_tree,
    &format_pprof,      &format_otlp,        &format_gotext,     &format_tcmalloc,
    &format_jemalloc,   &format_ghc,         &format_speedscope, &format_flamebearer,
    &format_cpuprofile, &format_goroutines,  &format_perf,       &format_folded,
};

enum {
    GLANCE_BYTES = 1024,     /* tell most binary files, which are never streamed */
    HEAD_BYTES = 256 * 1024, /* read before deciding whether to stream */
    MAX_GZIP_LAYERS = 2,     /* people do compress a pprof file, which is compressed already */
};

const struct format *format_at(size_t index) {
    return index < COUNT_OF(formats) ? formats[index] : NULL;
}

static const struct format *detect(struct str bytes) {
    if (!bytes.len || foreign_signature(bytes))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->detect(bytes))
            return formats[i];
    return NULL;
}

/* Damage hides a format that is known by walking it, but its first byte still gives it away. */
static const struct format *suspect(struct str bytes) {
    static const char pprof_keys[] = "\x0a\x12\x1a\x22\x2a\x32\x38\x40\x48\x50\x5a\x60";
    if (!text_is_binary(bytes) || foreign_signature(bytes))
        return NULL;
    if (str_has_prefix(bytes, STR("\0\0")))
        return &format_tree;
    return memchr(pprof_keys, bytes.ptr[0], sizeof pprof_keys - 1) ? &format_pprof : NULL;
}

static bool read_lines(const struct format *format, struct lines lines,
                       const struct format_options *options, struct format_result *out,
                       struct status *st) {
    out->format = format;
    bool ok = format->read_lines(&lines, options, out, st);
    /* When the input failed, that is the cause of whatever the reader made of its early end. */
    if (!lines_ok(&lines, st))
        return false;
    return ok && buf_ok(&out->notes, st);
}

static bool read_as(const struct format *format, struct str bytes,
                    const struct format_options *options, struct format_result *out,
                    struct status *st) {
    if (format->read_lines)
        return read_lines(format, lines_over(bytes), options, out, st);
    out->format = format;
    return format->read(bytes, options, out, st) && buf_ok(&out->notes, st);
}

static bool read_plain(struct str bytes, const struct format_options *options,
                       struct format_result *out, struct status *st) {
    const struct format *format = options->format ? options->format : detect(bytes);
    if (format)
        return read_as(format, bytes, options, out, st);
    format = suspect(bytes);
    if (!format)
        return foreign_refuse(bytes, st);
    if (read_as(format, bytes, options, out, st))
        return true;
    if (st->code == STATUS_INVALID_ARGUMENT)
        status_prefix(st, "it starts like a %s file, but is cut off or damaged", format->name);
    return false;
}

/* UTF-16 without a byte order mark is not read. Most readers refuse it, for a reason that would
 * puzzle the user, and one that takes any line would make garbage of it. */
static bool read_or_blame_encoding(struct str bytes, const struct format_options *options,
                                   struct format_result *out, struct status *st) {
    bool ok = read_plain(bytes, options, out, st);
    bool in_doubt = ok ? out->format->read_lines != NULL : st->code == STATUS_INVALID_ARGUMENT;
    if (in_doubt && text_looks_like_utf16(bytes))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "this looks like UTF-16 text without a byte order mark; save it as "
                           "UTF-8, or as UTF-16 with a byte order mark (BOM)");
    return ok;
}

/* Replaces *bytes by their expansion, which then lies in `store`. */
static bool decompress(struct str *bytes, size_t limit, struct buf *store, struct status *st) {
    for (int i = 0; i < MAX_GZIP_LAYERS && gzip_detect(*bytes); i++) {
        struct buf expanded = {0};
        bool ok = gzip_expand(*bytes, limit, &expanded, st);
        buf_release(store);
        *store = expanded;
        *bytes = buf_view(store);
        if (!ok)
            return st->code == STATUS_OUT_OF_RANGE ? input_too_large(limit, st) : false;
    }
    return bytes->len <= limit || input_too_large(limit, st);
}

bool format_read(struct str bytes, const struct format_options *options, struct format_result *out,
                 struct status *st) {
    size_t limit = options->max_bytes ? options->max_bytes : SIZE_MAX;
    struct buf expanded = {0}, transcoded = {0};
    bool ok = decompress(&bytes, limit, &expanded, st) && text_to_utf8(&bytes, &transcoded, st) &&
              read_or_blame_encoding(bytes, options, out, st);
    buf_release(&expanded);
    buf_release(&transcoded);
    return ok;
}

/* The format of a file that starts with `head` and goes on, if it can be streamed. */
static const struct format *detect_streamed(struct str head, const struct format_options *options) {
    const char *last = memrchr(head.ptr, '\n', head.len);
    if (!last || text_is_binary(head))
        return NULL;
    const struct format *format =
        options->format ? options->format : detect(str_slice(head, 0, (size_t)(last - head.ptr)));
    return format && format->read_lines ? format : NULL;
}

static bool read_input(struct input *input, const struct format_options *options,
                       struct format_result *out, struct status *st) {
    if (!input_peek(input, GLANCE_BYTES, st))
        return false;
    bool is_binary = text_is_binary(utf8_without_bom(buf_view(&input->bytes)));
    if (!is_binary && !input_fill(input, HEAD_BYTES, st))
        return false;
    if (!is_binary && !input->ended) {
        struct str head = utf8_without_bom(buf_view(&input->bytes));
        const struct format *format = detect_streamed(head, options);
        if (format)
            return read_lines(format, lines_from(input, head), options, out, st);
    }
    return input_fill_whole(input, st) && format_read(buf_view(&input->bytes), options, out, st);
}

bool format_read_fd(int fd, const struct format_options *options, struct format_result *out,
                    struct status *st) {
    struct input input;
    bool ok =
        input_init(&input, fd, options->max_bytes, st) && read_input(&input, options, out, st);
    input_release(&input);
    return ok;
}

void format_result_release(struct format_result *result) {
    profile_list_release(&result->profiles);
    buf_release(&result->notes);
    result->format = NULL;
}
