/* A unit at a time: its entries give the ranges of its scopes, and these are laid over its lines.
 */
#include "symdb/native/elf/dwarf.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

enum {
    MAX_NESTING = 1024,
    LINES_PER_SESSION = 200000, /* libdw keeps each line that it has read until it is ended */
};

struct range {
    uint64_t start, end;
    uint32_t depth; /* 0 for the unit's own, which has no scope */
    uint32_t order;
    struct code_place place; /* with a line only if that holds for all of it */
};

struct ranges {
    VEC_OF(struct range);
};

/* An entry whose children are being read. */
struct level {
    Dwarf_Die die;
    uint32_t scope;
};

struct reader {
    struct elf_file *file, *supplement;
    const struct symtab *symbols;
    struct code *code;

    Dwarf *dwarf, *shared;
    size_t lines_read;
    struct numtab origins; /* the entries that inlined calls refer to */
    struct ids origin_functions;

    /* Of the unit. */
    struct str directory;
    bool mangles;
    Dwarf_Files *files;
    struct ids file_texts; /* 0 until it is needed */
    Dwarf_Lines *lines;
    size_t line_count, line; /* the second is the last row at or before the sweep */
    struct ranges ranges, open;
    VEC(struct level) path;
    struct buf text;
};

static bool malformed(struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "cannot read its DWARF: %s", dwarf_errmsg(-1));
}

static const char *text_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Attribute *attribute, uint64_t otherwise) {
    Dwarf_Word value;
    return dwarf_formudata(attribute, &value) ? otherwise : value;
}

static bool file_text(struct reader *r, uint64_t index, uint32_t *text, struct status *st) {
    *text = index < r->file_texts.len ? r->file_texts.at[index] : 0;
    if (*text || index >= r->file_texts.len)
        return true;
    struct str name = str_from(dwarf_filesrc(r->files, index, NULL, NULL));
    if (!name.len || str_is(name, "???"))
        return true;
    r->text.len = 0;
    if (r->directory.len && name.ptr[0] != '/') {
        buf_str(&r->text, r->directory);
        buf_byte(&r->text, '/');
    }
    if (str_has_prefix(name, buf_view(&r->text))) /* a relative directory, which libdw has added */
        r->text.len = 0;
    buf_str(&r->text, name);
    if (!buf_ok(&r->text, st) || !code_text(r->code, buf_view(&r->text), text, st))
        return false;
    r->file_texts.at[index] = *text;
    return true;
}

/* GCC gives no linkage name to what is local to a unit, but its symbol has one. *function is 0 if
 * it has no name at all. */
static bool name_function(struct reader *r, Dwarf_Die *die, const struct elf_symbol *symbol,
                          uint32_t *function, struct status *st) {
    struct str name = str_from(text_of(die, DW_AT_linkage_name));
    if (!name.len)
        name = str_from(text_of(die, DW_AT_MIPS_linkage_name));
    if (!name.len && symbol && r->mangles && demangle_applies(symbol->name))
        name = symbol->name;
    if (!name.len)
        name = str_from(text_of(die, DW_AT_name));
    if (!name.len && symbol)
        name = symbol->name;
    Dwarf_Attribute attribute;
    uint64_t line = number_of(dwarf_attr_integrate(die, DW_AT_decl_line, &attribute), 0);
    *function = 0;
    return !name.len || code_function(r->code, name, line, function, st);
}

static bool name_inlined(struct reader *r, Dwarf_Die *die, uint32_t *function, struct status *st) {
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    uint32_t id;
    if (!dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin))
        return name_function(r, die, NULL, function, st);
    if (numtab_find(&r->origins, (uintptr_t)origin.addr, &id)) {
        *function = r->origin_functions.at[id];
        return true;
    }
    return name_function(r, &origin, NULL, function, st) &&
           numtab_add(&r->origins, (uintptr_t)origin.addr, &id, st) &&
           vec_push(&r->origin_functions, *function, st);
}

/* Code that the linker has dropped keeps its entries, at addresses where there is no code. */
static bool add_ranges(struct reader *r, Dwarf_Die *die, struct status *st) {
    Dwarf_Addr base, start, end;
    ptrdiff_t next = 0;
    while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0) {
        struct range range = {start, end, .order = (uint32_t)r->ranges.len};
        if (start < end && elf_file_code_at(r->file, start) && !vec_push(&r->ranges, range, st))
            return false;
    }
    return !next || malformed(st);
}

static void place_ranges(struct reader *r, size_t first, uint32_t depth, struct code_place place) {
    for (size_t i = first; i < r->ranges.len; i++) {
        r->ranges.at[i].depth = depth;
        r->ranges.at[i].place = place;
    }
}

static bool read_function(struct reader *r, Dwarf_Die *die, uint32_t *scope, struct status *st) {
    size_t first = r->ranges.len;
    uint32_t function;
    *scope = 0;
    if (!add_ranges(r, die, st))
        return false;
    if (r->ranges.len == first)
        return true;
    if (!name_function(r, die, symtab_at(r->symbols, r->ranges.at[first].start), &function, st) ||
        (function && !code_scope(r->code, function, (struct code_place){0}, scope, st)))
        return false;
    place_ranges(r, first, 1, (struct code_place){.scope = *scope});
    return true;
}

/* *scope is the caller's at first. The code of a call that has no name counts for its line. */
static bool read_inlined(struct reader *r, Dwarf_Die *die, uint32_t *scope, struct status *st) {
    size_t first = r->ranges.len;
    if (!add_ranges(r, die, st))
        return false;
    Dwarf_Attribute attribute;
    struct code_place call = {.scope = *scope};
    call.line = (uint32_t)number_of(dwarf_attr(die, DW_AT_call_line, &attribute), 0);
    uint64_t file = number_of(dwarf_attr(die, DW_AT_call_file, &attribute), UINT64_MAX);
    uint32_t function, depth = r->code->scopes.at[*scope].depth + 1;
    *scope = 0;
    if (!file_text(r, file, &call.file, st) || !name_inlined(r, die, &function, st) ||
        (function && !code_scope(r->code, function, call, scope, st)))
        return false;
    place_ranges(r, first, depth, function ? (struct code_place){.scope = *scope} : call);
    return true;
}

/* Types too may have functions within them. */
static bool may_hold_code(int tag) {
    return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block ||
           tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type ||
           tag == DW_TAG_class_type || tag == DW_TAG_union_type || tag == DW_TAG_interface_type ||
           tag == DW_TAG_enumeration_type || tag == DW_TAG_with_stmt;
}

/* Reads the entry, and sets *descends if its children are wanted, which have that scope. */
static bool read_entry(struct reader *r, Dwarf_Die *die, uint32_t *scope, bool *descends,
                       struct status *st) {
    int tag = dwarf_tag(die);
    *descends = may_hold_code(tag) && dwarf_haschildren(die) > 0;
    if (tag == DW_TAG_subprogram && dwarf_hasattr(die, DW_AT_declaration))
        *descends = false;
    else if (tag == DW_TAG_subprogram)
        return read_function(r, die, scope, st);
    else if (tag == DW_TAG_inlined_subroutine && *scope)
        return read_inlined(r, die, scope, st);
    return tag != DW_TAG_invalid || malformed(st);
}

static bool descend(struct reader *r, Dwarf_Die *parent, uint32_t scope, struct status *st) {
    struct level level = {.scope = scope};
    if (r->path.len == MAX_NESTING)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "its DWARF is nested over %d deep",
                           MAX_NESTING);
    int found = dwarf_child(parent, &level.die);
    return found < 0 ? malformed(st) : found > 0 || vec_push(&r->path, level, st);
}

static bool read_entries(struct reader *r, Dwarf_Die *unit, struct status *st) {
    if (!descend(r, unit, 0, st))
        return false;
    while (r->path.len) {
        struct level *next = &r->path.at[r->path.len - 1], level = *next;
        int is_last = dwarf_siblingof(&level.die, &next->die);
        if (is_last < 0)
            return malformed(st);
        r->path.len -= (size_t)is_last;
        bool descends;
        if (!read_entry(r, &level.die, &level.scope, &descends, st) ||
            (descends && !descend(r, &level.die, level.scope, st)))
            return false;
    }
    return true;
}

static uint64_t line_address(const struct reader *r, size_t i) {
    Dwarf_Addr address;
    return i < r->line_count && !dwarf_lineaddr(dwarf_onesrcline(r->lines, i), &address)
               ? address
               : UINT64_MAX;
}

/* Sets the file and line of the address, and moves *end back to where they change. */
static bool find_line(struct reader *r, uint64_t address, uint64_t *end, struct code_place *place,
                      struct status *st) {
    while (line_address(r, r->line + 1) <= address)
        r->line++;
    bool has_begun = line_address(r, r->line) <= address, has_ended = true;
    uint64_t next = line_address(r, r->line + has_begun);
    *end = next < *end ? next : *end;
    Dwarf_Line *line = has_begun ? dwarf_onesrcline(r->lines, r->line) : NULL;
    Dwarf_Files *files;
    size_t file;
    int number;
    if (!line || dwarf_lineendsequence(line, &has_ended) || has_ended ||
        dwarf_lineno(line, &number) || dwarf_line_file(line, &files, &file))
        return true;
    place->line = (uint32_t)number;
    return file_text(r, file, &place->file, st);
}

static bool add_lines(struct reader *r, uint64_t start, uint64_t end, struct code_place within,
                      struct status *st) {
    for (uint64_t next; start < end; start = next) {
        struct code_place place = within;
        next = end;
        if (!within.line && !find_line(r, start, &next, &place, st))
            return false;
        bool ok = place.scope
                      ? code_add(r->code, start, next, place, st)
                      : !place.file || symtab_name(r->symbols, r->code, start, next, place, st);
        if (!ok)
            return false;
    }
    return true;
}

static int compare_ranges(const void *left, const void *right) {
    const struct range *a = left, *b = right;
    int order = COMPARE(a->start, b->start);
    if (!order)
        order = COMPARE(b->end, a->end);
    return order ? order : COMPARE(a->order, b->order);
}

/* The open ranges ascend by depth, and the last one has the code. */
static bool open_range(struct reader *r, struct range range, struct status *st) {
    if (!vec_reserve(&r->open, 1, st))
        return false;
    size_t at = r->open.len++;
    for (; at && r->open.at[at - 1].depth > range.depth; at--)
        r->open.at[at] = r->open.at[at - 1];
    r->open.at[at] = range;
    return true;
}

static bool sweep(struct reader *r, struct status *st) {
    vec_sort(r->ranges.at, r->ranges.len, sizeof *r->ranges.at, compare_ranges);
    uint64_t at = 0;
    for (size_t i = 0; i <= r->ranges.len; i++) {
        uint64_t until = i < r->ranges.len ? r->ranges.at[i].start : UINT64_MAX;
        while (r->open.len) {
            struct range top = r->open.at[r->open.len - 1];
            uint64_t end = top.end < until ? top.end : until;
            if (!add_lines(r, at, end, top.place, st))
                return false;
            at = end > at ? end : at;
            if (top.end > until)
                break;
            r->open.len--;
        }
        at = until;
        if (i < r->ranges.len && !open_range(r, r->ranges.at[i], st))
            return false;
    }
    return true;
}

static bool is_plain(int language) {
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == DW_LANG_Go;
}

static bool read_lines(struct reader *r, Dwarf_Die *unit, struct status *st) {
    size_t files = 0;
    r->line = r->line_count = r->file_texts.len = 0;
    if (dwarf_hasattr(unit, DW_AT_stmt_list) &&
        (dwarf_getsrclines(unit, &r->lines, &r->line_count) ||
         dwarf_getsrcfiles(unit, &r->files, &files)))
        return malformed(st);
    r->lines_read += r->line_count + files;
    return vec_resize(&r->file_texts, files, st);
}

static bool read_unit(struct reader *r, Dwarf_Die *unit, struct status *st) {
    int tag = dwarf_tag(unit);
    if (tag != DW_TAG_compile_unit && tag != DW_TAG_skeleton_unit)
        return tag != DW_TAG_invalid || malformed(st);
    Dwarf_Attribute attribute;
    r->directory = str_from(dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute)));
    r->mangles = !is_plain((int)number_of(dwarf_attr(unit, DW_AT_language, &attribute), 0));
    r->ranges.len = 0;
    return read_lines(r, unit, st) && add_ranges(r, unit, st) && read_entries(r, unit, st) &&
           sweep(r, st);
}

static void end_session(struct reader *r) {
    (void)dwarf_end(r->dwarf);
    r->dwarf = NULL;
    numtab_release(&r->origins);
    r->origin_functions.len = r->lines_read = 0;
}

static bool begin_session(struct reader *r, struct status *st) {
    end_session(r);
    if (!(r->dwarf = dwarf_begin_elf(r->file->elf, DWARF_C_READ, NULL)))
        return malformed(st);
    if (r->shared)
        dwarf_setalt(r->dwarf, r->shared);
    return true;
}

static bool open_supplement(struct reader *r, struct build_id *lacking, struct status *st) {
    const char *path;
    const void *bytes;
    ssize_t len = dwelf_dwarf_gnu_debugaltlink(r->dwarf, &path, &bytes);
    if (len <= 0)
        return true;
    struct build_id id = build_id_of_bytes(str_bytes(bytes, (size_t)len));
    if (!r->supplement || build_id_compare(&id, &r->supplement->id) != 0) {
        *lacking = id;
        return true;
    }
    if (!elf_file_prepare_dwarf(r->supplement, st))
        return false;
    r->shared = dwarf_begin_elf(r->supplement->elf, DWARF_C_READ, NULL);
    if (!r->shared) /* libdw refuses one that has only strings */
        *lacking = id;
    else
        dwarf_setalt(r->dwarf, r->shared);
    return true;
}

static bool read_units(struct reader *r, struct status *st) {
    Dwarf_Off next;
    size_t header;
    for (Dwarf_Off at = 0;; at = next) {
        if (r->lines_read > LINES_PER_SESSION && !begin_session(r, st))
            return false;
        int has_ended = dwarf_nextcu(r->dwarf, at, &next, &header, NULL, NULL, NULL);
        Dwarf_Die unit;
        if (has_ended > 0)
            return true;
        if (has_ended < 0 || !dwarf_offdie(r->dwarf, at + header, &unit))
            return malformed(st);
        if (!read_unit(r, &unit, st))
            return false;
    }
}

bool dwarf_read(struct elf_file *file, struct elf_file *supplement, const struct symtab *symbols,
                struct code *code, struct build_id *lacking, struct status *st) {
    struct reader r = {.file = file, .supplement = supplement, .symbols = symbols, .code = code};
    bool ok = elf_file_prepare_dwarf(file, st) && begin_session(&r, st) &&
              open_supplement(&r, lacking, st) && read_units(&r, st);
    end_session(&r);
    (void)dwarf_end(r.shared);
    vec_release(&r.origin_functions);
    vec_release(&r.file_texts);
    vec_release(&r.ranges);
    vec_release(&r.open);
    vec_release(&r.path);
    buf_release(&r.text);
    return ok;
}
