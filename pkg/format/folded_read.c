/* Folded stacks: a line is frames joined by ';', outermost first, then a blank and a number.
 *
 * A differential file ends each line with two numbers, but so does a plain line whose last frame
 * ends in one. Only the whole file can tell, so lines are held back, summed by their text, for as
 * long as every one has had two. Most files settle that on their first line. */
#include <stdio.h>

#include "pkg/format/common/document.h"
#include "pkg/format/common/lines.h"
#include "pkg/format/common/reader.h"
#include "pkg/format/common/stackset.h"
#include "pkg/format/common/text.h"

enum {
    MAX_COLUMNS = 16,
    LINES_WORTH_A_NOTE = 4, /* with two numbers, before the first line that has only one */
    SNIFFED_LINES = 1000,
    SNIFFED_BYTES = 64 * 1024,
};

struct held {
    billionths sum; /* of the last numbers */
    uint64_t lines;
};

struct folded {
    const struct format_options *options;
    struct profile *profile;
    struct buf *notes;
    size_t columns; /* 0 while lines are held back */
    struct strtab held_text;
    VEC(struct held) held;

    struct strtab names; /* a name's id is also that of its location */
    struct ids callers;  /* of each name, the one that came before it last time */
    struct ids stack;
    struct stackset stacks;
    VEC(billionths) sums; /* `columns` for each stack */
    struct skipped skipped;
};

static bool is_ignored(struct str line) {
    return !line.len || (line.ptr[0] == '#' && (line.len == 1 || text_is_blank(line.ptr[1])));
}

/* Takes a number off the end of `line`, with the one blank before it: a name may end in another. */
static bool take_number(struct str *line, billionths *number) {
    struct str rest = *line;
    if (!text_to_billionths(text_take_last(&rest), number) || !rest.len)
        return false;
    *line = (struct str){rest.ptr, rest.len - 1};
    return true;
}

/* The number of words, if all are like "cpu/nanoseconds", as in the first line from pprofutils. */
static size_t header_columns(struct str line) {
    size_t count = 0;
    for (struct str word, type, unit; (word = text_take_first(&line)).len; count++)
        if (!str_cut(word, '/', &type, &unit) || !type.len || !unit.len ||
            str_contains(unit, STR("/")) || str_contains(word, STR(";")))
            return 0;
    return count;
}

static bool detect_folded(struct str bytes) {
    if (text_is_binary(bytes) || document_detect(bytes))
        return false;
    struct lines lines = lines_over(bytes);
    size_t good = 0, bad = 0;
    billionths number;
    for (struct str line; good + bad < SNIFFED_LINES && lines_next(&lines, &line);) {
        if (take_number(&line, &number) && !is_ignored(line))
            good++;
        else if (line.len && line.ptr[0] != '#' && (good || bad || !header_columns(line)))
            bad++;
        if (good && bytes.len - lines.rest.len > SNIFFED_BYTES)
            break;
    }
    return good > bad;
}

static struct str kind_of(struct str name) {
    if (str_has_suffix(name, STR("_[k]")))
        return STR("kernel");
    if (str_has_suffix(name, STR("_[j]")))
        return STR("jit");
    return str_has_suffix(name, STR("_[i]")) ? STR("inlined") : STR("");
}

static bool find_name(struct folded *f, struct str name, uint32_t *location, struct status *st) {
    if (strtab_find(&f->names, name, location))
        return true;
    struct profile_frame frame = {.name = name, .kind = kind_of(name)};
    return profile_add_frame(f->profile, &frame, location, st) &&
           strtab_intern(&f->names, name, location, st) && vec_push(&f->callers, *location, st);
}

static bool ends_in_frame(struct str text, struct str name) {
    if (text.len <= name.len)
        return false;
    const char *start = text.ptr + text.len - name.len;
    return start[-1] == ';' && memcmp(start, name.ptr, name.len) == 0;
}

/* From the leaf outward. A function mostly has the caller that it had last time, and a right guess
 * saves both the search for the separator and the hashing. */
static bool split_stack(struct folded *f, struct str text, struct status *st) {
    f->stack.len = 0;
    if (!text.len)
        return true;
    text.len -= text.ptr[text.len - 1] == ';';
    for (uint32_t callee = 0, location;; callee = location) {
        location = f->stack.len ? f->callers.at[callee] : 0;
        if (!f->stack.len || !ends_in_frame(text, f->names.at[location])) {
            const char *cut = memrchr(text.ptr, ';', text.len);
            size_t start = cut ? (size_t)(cut - text.ptr) + 1 : 0;
            if (!find_name(f, str_slice(text, start, text.len), &location, st))
                return false;
            if (f->stack.len)
                f->callers.at[callee] = location;
        }
        if (!vec_push(&f->stack, location, st))
            return false;
        if (f->names.at[location].len == text.len)
            return true;
        text.len -= f->names.at[location].len + 1;
    }
}

static bool too_large(struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "the counts add up to more than 2^63");
}

static bool add_stack(struct folded *f, struct str text, const billionths *values,
                      struct status *st) {
    uint32_t id;
    if (!split_stack(f, text, st) ||
        !stackset_intern(&f->stacks, f->profile, f->stack.at, f->stack.len, &id, st))
        return false;
    bool is_new = id * f->columns == f->sums.len;
    if (is_new && !vec_resize(&f->sums, f->sums.len + f->columns, st))
        return false;
    billionths *sums = &f->sums.at[id * f->columns];
    for (size_t i = 0; i < f->columns; i++)
        if (__builtin_add_overflow(sums[i], values[i], &sums[i]))
            return too_large(st);
    return true;
}

static bool hold_back(struct folded *f, struct str text, billionths last, struct status *st) {
    uint32_t id;
    if (!strtab_intern(&f->held_text, text, &id, st) || !vec_resize(&f->held, f->held_text.len, st))
        return false;
    struct held *held = &f->held.at[id];
    held->lines++;
    return !__builtin_add_overflow(held->sum, last, &held->sum) || too_large(st);
}

/* Fixes the number of columns at 1 or 2, and adds what was held back. */
static bool fix_columns(struct folded *f, size_t columns, struct status *st) {
    f->columns = columns;
    if (!profile_add_type(f->profile, STR("samples"), STR("count"), st))
        return false;
    if (columns == 2 && !profile_add_type(f->profile, STR("before"), STR("count"), st))
        return false;
    for (size_t i = 0; i < f->held.len; i++) {
        struct str text = f->held_text.at[i];
        billionths values[2] = {f->held.at[i].sum, 0};
        if (columns == 2 && take_number(&text, &values[1]) &&
            __builtin_mul_overflow(values[1], f->held.at[i].lines, &values[1]))
            return too_large(st);
        if (!add_stack(f, text, values, st))
            return false;
    }
    return true;
}

static bool read_header(struct folded *f, struct str line, struct status *st) {
    f->columns = header_columns(line);
    if (f->columns > MAX_COLUMNS)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the header names %zu sample types; the limit is %d", f->columns,
                           MAX_COLUMNS);
    for (struct str type, unit; str_cut(text_take_first(&line), '/', &type, &unit);)
        if (!profile_add_type(f->profile, type, unit, st))
            return false;
    return true;
}

static bool bad_line(struct folded *f, const struct lines *lines, struct str line,
                     struct status *st) {
    struct str word = text_take_last(&line);
    if (f->options->strict && line.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "line %zu ends in \"%.*s\", not in a whole number from 0 to 2^63",
                           lines->number, STR_ARG(word));
    skipped_add(&f->skipped, lines);
    return true;
}

/* A header names the columns from the left. Without one, the last is the first sample type. */
static bool read_line(struct folded *f, const struct lines *lines, struct str line, bool has_header,
                      struct status *st) {
    billionths values[MAX_COLUMNS], other;
    struct str text = line;
    size_t count = f->columns ? f->columns : 1;
    for (size_t i = 0; i < count; i++) {
        billionths *value = &values[has_header ? count - 1 - i : i];
        if (!take_number(&text, value) || (f->options->strict && *value % BILLION))
            return bad_line(f, lines, line, st);
    }
    if (f->columns)
        return add_stack(f, text, values, st);
    if (!hold_back(f, text, values[0], st))
        return false;
    if (take_number(&text, &other))
        return true;
    if (f->held.len > LINES_WORTH_A_NOTE)
        buf_printf(f->notes,
                   "read as one column, since line %zu ends in one number, though all before it "
                   "end in two\n",
                   lines->number);
    return fix_columns(f, 1, st);
}

static bool read_all(struct folded *f, struct lines *lines, struct status *st) {
    bool first = true, has_header = false;
    if (f->options->columns && !fix_columns(f, f->options->columns == 1 ? 1 : 2, st))
        return false;
    for (struct str line; lines_next(lines, &line);) {
        if (is_ignored(line))
            continue;
        bool is_header = first && !f->columns && header_columns(line);
        bool ok = is_header ? read_header(f, line, st) : read_line(f, lines, line, has_header, st);
        if (!ok)
            return false;
        has_header |= is_header;
        first = false;
    }
    if (!f->columns && f->held.len)
        buf_text(f->notes, "every line ends in two numbers, which are read as before and after\n");
    if (!f->columns && !fix_columns(f, f->held.len ? 2 : 1, st))
        return false;
    if (f->stacks.len || !f->skipped.count)
        return true;
    return status_fail(st, STATUS_INVALID_ARGUMENT,
                       "no line is a stack followed by %zu number%s, starting with line %zu",
                       f->columns, f->columns == 1 ? "" : "s", f->skipped.first);
}

/* Counts may have fractions, but values are integers. *step is how many billionths one stored unit
 * stands for: the largest power of ten that keeps every sum exact. If the total would then
 * overflow, it is raised until the total fits, and *exact is false. */
static bool choose_step(const struct folded *f, uint32_t *step, bool *exact, struct status *st) {
    billionths totals[MAX_COLUMNS] = {0}, largest = 0;
    *step = BILLION;
    for (size_t i = 0; i < f->sums.len; i++) {
        billionths *total = &totals[i % f->columns];
        while (f->sums.at[i] % *step)
            *step /= 10;
        if (__builtin_add_overflow(*total, f->sums.at[i], total))
            return too_large(st);
        largest = *total > largest ? *total : largest;
    }
    for (*exact = true; largest / *step > INT64_MAX; *step *= 10, *exact = false)
        if (*step == BILLION)
            return too_large(st);
    return true;
}

/* The unit shows the scale, so that files of different scales are never added up unawares. */
static bool scale_units(struct profile *profile, uint32_t scale, struct status *st) {
    for (size_t i = 0; i < profile->types.len; i++) {
        uint32_t *unit = &profile->types.at[i].unit;
        char text[160];
        (void)snprintf(text, sizeof text, "%.*s/%u", STR_ARG(profile_str(profile, *unit)), scale);
        if (!profile_add_string(profile, str_from(text), unit, st))
            return false;
    }
    return true;
}

static bool finish(struct folded *f, struct status *st) {
    uint32_t step;
    bool exact;
    if (!choose_step(f, &step, &exact, st))
        return false;
    for (size_t id = 0; id < f->stacks.len; id++) {
        int64_t values[MAX_COLUMNS];
        for (size_t i = 0; i < f->columns; i++)
            values[i] = (int64_t)(f->sums.at[id * f->columns + i] / step);
        if (!profile_add_sample(f->profile, f->stacks.at[id], values, st))
            return false;
    }
    f->profile->default_type = f->profile->types.at[0].type;
    skipped_note(&f->skipped, "with no count at the end", f->notes);
    if (!exact)
        buf_text(f->notes, "the counts are too large to keep all their decimals\n");
    if (step == BILLION)
        return true;
    buf_printf(f->notes, "the counts have fractions, so all are multiplied by %u\n",
               BILLION / step);
    return scale_units(f->profile, BILLION / step, st);
}

static bool read_folded(struct lines *lines, const struct format_options *options,
                        struct format_result *out, struct status *st) {
    struct folded f = {.options = options, .notes = &out->notes};
    f.profile = profile_list_add(&out->profiles, st);
    bool ok = f.profile && read_all(&f, lines, st) && finish(&f, st);
    strtab_release(&f.held_text);
    vec_release(&f.held);
    strtab_release(&f.names);
    vec_release(&f.callers);
    vec_release(&f.stack);
    stackset_release(&f.stacks);
    vec_release(&f.sums);
    return ok;
}

const struct format format_folded = {
    .name = "folded",
    .detect = detect_folded,
    .read_lines = read_folded,
};
