/* The text report. After a header and a flat table comes the tree, a row for each stack:
 *
 *     LABEL MODULE [SRC] no. entries %time %alloc %time %alloc [ticks bytes]
 *
 * The first two percentages are the row's own, and the other two include its children. Depth is
 * indentation. Wide values push later columns aside, so rows are read by words, from both ends. */
#include "pkg/format/common/text.h"
#include "pkg/format/common/lines.h"
#include "pkg/format/common/reader.h"
#include "pkg/format/ghc/report.h"
#include "pkg/format/quirks.h"

enum { MAX_ID_DIGITS = 20 };

struct row {
    struct str label, module, source;
    struct ghc_costs costs;
    size_t indent;
    bool joined_to_number; /* `module` runs on into the row's number */
    bool has_children;     /* judged by its inherited costs; see place_unlabelled */
};

struct table {
    struct ghc_report *report;
    bool has_source, has_ticks;
    size_t module_column;
    VEC(struct row) rows;
    struct strtab modules; /* of the rows in which they stand apart from the number */
};

/* "3,001,498,088" */
static bool parse_grouped(struct str word, int64_t *out) {
    *out = 0;
    for (size_t i = 0; i < word.len; i++)
        if (word.ptr[i] != ',' &&
            (!text_is_digit(word.ptr[i]) || __builtin_mul_overflow(*out, 10, out) ||
             __builtin_add_overflow(*out, word.ptr[i] - '0', out)))
            return false;
    return word.len > 0;
}

/* "0.12 secs (115 ticks @ 1000 us, 1 processor)"; older versions count in ms. */
static bool parse_total_time(struct str text, struct ghc_report *report) {
    struct str seconds;
    int64_t interval;
    if (!str_cut(text, '(', &seconds, &text) ||
        !parse_grouped(text_take_first(&text), &report->total.ticks) ||
        !str_cut(text, '@', &seconds, &text) || !parse_grouped(text_take_first(&text), &interval))
        return false;
    struct str unit = str_slice(text_take_first(&text), 0, 2);
    int64_t scale;
    if (str_is(unit, "ms"))
        scale = 1000000;
    else if (str_is(unit, "us"))
        scale = 1000;
    else if (str_is(unit, "ns"))
        scale = 1;
    else
        return false;
    return !__builtin_mul_overflow(interval, scale, &report->tick_nanoseconds);
}

/* Whether `line` is the tree's header, whose words tell the layout. */
static bool parse_columns(struct table *t, struct str line) {
    if (!str_has_prefix(text_trim_start(line), STR("COST")) || !str_contains(line, STR("no.")) ||
        !str_contains(line, STR("entries")))
        return false;
    t->has_source = str_contains(line, STR("SRC"));
    t->has_ticks = str_contains(line, STR("ticks"));
    t->module_column = str_find(line, STR("MODULE"));
    return true;
}

static bool read_header(struct table *t, struct lines *lines, struct status *st) {
    bool has_time = false, has_alloc = false, program_is_next = false;
    for (struct str line; lines_next(lines, &line);) {
        if (parse_columns(t, line))
            return (has_time && has_alloc) ||
                   status_fail(st, STATUS_INVALID_ARGUMENT,
                               "the GHC report has no readable \"total %s\" before line %zu",
                               has_time ? "alloc" : "time", lines->number);
        struct str rest = line, first = text_take_first(&rest), key, value;
        if (str_contains(line, GHC_TITLE)) {
            ghc_set_date(t->report, line);
            program_is_next = true;
        } else if (str_is(first, "total") && str_cut(rest, '=', &key, &value)) {
            if (str_is(str_trim(key), "time"))
                has_time = parse_total_time(value, t->report);
            if (str_is(str_trim(key), "alloc"))
                has_alloc = parse_grouped(text_take_first(&value), &t->report->total.bytes);
        } else if (program_is_next && line.len) {
            program_is_next = false;
            if (!reader_label(t->report->profile, "program", first, st))
                return false;
        }
    }
    return status_fail(st, STATUS_INVALID_ARGUMENT,
                       "the GHC report ends at line %zu, before its tree of cost centres",
                       lines->number);
}

static bool take_count(struct str *line, int64_t *out) {
    return parse_grouped(text_take_last(line), out);
}

/* A program that sets its locale may get a decimal comma. */
static bool take_tenths(struct str *line, int64_t *out) {
    struct str word = text_take_last(line);
    if (word.len < 3 || word.len > 6 || !text_is_digit(word.ptr[word.len - 1]) ||
        (word.ptr[word.len - 2] != '.' && word.ptr[word.len - 2] != ',') ||
        !parse_grouped(str_slice(word, 0, word.len - 2), out))
        return false;
    *out = *out * 10 + (word.ptr[word.len - 1] - '0');
    return true;
}

static bool estimate(int64_t tenths, int64_t total, int64_t *out) {
    return !__builtin_mul_overflow(total / 1000, tenths, out) &&
           !__builtin_add_overflow(*out, (total % 1000 * tenths + 500) / 1000, out);
}

static bool take_costs(const struct table *t, struct str *line, struct row *row) {
    int64_t time, alloc, inherited_time, inherited_alloc;
    struct ghc_costs *costs = &row->costs;
    if (t->has_ticks && (!take_count(line, &costs->bytes) || !take_count(line, &costs->ticks)))
        return false;
    if (!take_tenths(line, &inherited_alloc) || !take_tenths(line, &inherited_time) ||
        !take_tenths(line, &alloc) || !take_tenths(line, &time) ||
        !take_count(line, &costs->entries))
        return false;
    row->has_children = time != inherited_time || alloc != inherited_alloc;
    return t->has_ticks || (estimate(time, t->report->total.ticks, &costs->ticks) &&
                            estimate(alloc, t->report->total.bytes, &costs->bytes));
}

/* The offset of the word that starts in the MODULE column, or STR_NONE. Padding counts characters,
 * though old versions counted bytes. */
static size_t find_module(struct str line, size_t column) {
    size_t characters = 0;
    for (size_t at = 1; at < line.len && characters < column; at++) {
        characters += ((uint8_t)line.ptr[at] & 0xc0) != 0x80;
        if (characters == column && line.ptr[at - 1] == ' ' && line.ptr[at] != ' ')
            return at;
    }
    return STR_NONE;
}

/* A label may have spaces, or be empty, and then only the column tells where the module is. */
static bool parse_names(const struct table *t, struct str line, struct row *row) {
    struct str rest = text_trim_start(line);
    size_t column = find_module(line, t->module_column);
    row->indent = line.len - rest.len;
    row->label = text_take_first(&rest);
    row->module = text_take_first(&rest);
    row->source = str_trim(rest);
    bool by_column = false;
    if (column == row->indent) /* the first word is in the MODULE column: there may be no label */
        by_column = t->has_source || !row->module.len;
    else if (column != STR_NONE &&
             column > row->indent) /* a second word before it is the label's */
        by_column = row->module.len && row->module.ptr < line.ptr + column;
    rest = str_slice(line, column, line.len);
    struct str module = text_take_first(&rest);
    if (by_column && (text_trim_start(rest).len > 0) == t->has_source) {
        row->label = str_trim(str_slice(line, 0, column));
        row->module = module;
        row->source = str_trim(rest);
    }
    return row->module.len && (row->source.len > 0) == t->has_source;
}

static bool parse_row(const struct table *t, struct str line, struct row *row) {
    uint64_t number;
    *row = (struct row){0};
    if (!take_costs(t, &line, row))
        return false;
    struct str names = line, word = text_take_last(&names);
    if (str_to_u64(word, &number))
        return parse_names(t, names, row);
    row->joined_to_number = true;
    return !t->has_source && word.len && text_is_digit(word.ptr[word.len - 1]) &&
           parse_names(t, line, row);
}

/* Two processes that share a file leave fragments after a whole tree. */
static bool read_rows(struct table *t, struct lines *lines, struct buf *notes, struct status *st) {
    struct row row;
    uint32_t id;
    for (struct str line; lines_next(lines, &line);) {
        if (!line.len)
            continue;
        if (!parse_row(t, line, &row)) {
            buf_printf(notes, "line %zu is not a row of the tree; it and the rest are left out\n",
                       lines->number);
            break;
        }
        if (!vec_push(&t->rows, row, st))
            return false;
        if (!row.joined_to_number && !strtab_intern(&t->modules, row.module, &id, st))
            return false;
    }
    return t->rows.len || status_fail(st, STATUS_INVALID_ARGUMENT,
                                      "line %zu: the GHC report's tree has no rows", lines->number);
}

/* Takes the row's number off the end of a module's name. A name may end in a digit too, so this
 * stops at one that another row has shown. */
static struct str without_row_number(const struct table *t, struct str word) {
    uint32_t id;
    for (int i = 0; i < MAX_ID_DIGITS && word.len && text_is_digit(word.ptr[word.len - 1]); i++) {
        word.len--;
        if (strtab_find(&t->modules, word, &id))
            break;
    }
    return word;
}

/* The indentation of a row with no label is lost in its padding. */
static void place_unlabelled(struct table *t) {
    struct row *rows = t->rows.at;
    for (size_t i = t->rows.len - 1; i--;)
        if (!rows[i].label.len && rows[i].has_children && rows[i + 1].indent)
            rows[i].indent = rows[i + 1].indent - 1;
    for (size_t i = 1; i < t->rows.len; i++)
        if (!rows[i].label.len && (!rows[i].has_children || rows[i].indent > rows[i - 1].indent))
            rows[i].indent = rows[i - 1].indent + 1;
}

/* A row's parent is the nearest one above it with less indentation: levels may be skipped. */
static bool add_rows(struct table *t, struct status *st) {
    struct ghc_report *report = t->report;
    uint32_t last = PATHS_NONE, location;
    place_unlabelled(t);
    for (size_t i = 0; i < t->rows.len; i++) {
        const struct row *row = &t->rows.at[i];
        while (last != PATHS_NONE && t->rows.at[last].indent >= row->indent)
            last = report->paths.at[last].parent;
        struct str module =
            row->joined_to_number ? without_row_number(t, row->module) : row->module;
        if (!ghc_add_centre(report, module, row->label, row->source, &location, st) ||
            !paths_add(&report->paths, last, location, &last, st) ||
            !vec_push(&report->costs, row->costs, st))
            return false;
    }
    return true;
}

bool ghc_read_text(struct str text, struct ghc_report *report, struct buf *notes,
                   struct status *st) {
    struct table t = {.report = report};
    struct buf mended = {0};
    bool ok = quirks_ghc_plain_spaces(&text, &mended, st);
    if (ok) {
        struct lines lines = lines_over(text);
        ok = read_header(&t, &lines, st) && read_rows(&t, &lines, notes, st) && add_rows(&t, st);
    }
    report->estimated = !t.has_ticks;
    vec_release(&t.rows);
    strtab_release(&t.modules);
    buf_release(&mended);
    return ok;
}
