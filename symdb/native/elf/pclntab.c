/* The header is a magic number, two zeros, the size of an instruction and of a word, and then
 * words: the number of functions and of files, one that is unused, and the offsets of five parts.
 *
 *   names      each ends in NUL
 *   units      for each unit's files, a u32 offset in the next part
 *   files      each ends in NUL
 *   steps      lists of a value's change (zigzag) and the instructions that it then holds for
 *   functions  for each, and once more for the end: u32 entry, and u32 offset of its record
 *
 * Entries count from the start of Go's code, and the lists of inlined calls from another base. Both
 * are in the runtime's record of the module, which begins with the address of the header. */
#include "symdb/native/elf/pclntab.h"

#include "pkg/base/cursor.h"

#define MAGIC STR("\xf1\xff\xff\xff\0\0")

enum header_word { WORD_FUNCTION_COUNT = 0, WORD_PARTS = 3 };
enum part { NAMES, UNITS, FILES, STEPS, FUNCTIONS, PARTS };
enum module_word { MODULE_NAMES = 1, MODULE_TEXT = 22, MODULE_LISTS = 40 };

/* The u32s of a function's record. Its further lists of steps follow, and then its other data. */
enum record_field {
    RECORD_NAME = 1,
    RECORD_FILES = 5,
    RECORD_LINES = 6,
    RECORD_STEP_LISTS = 7,
    RECORD_UNIT = 8,
    RECORD_START_LINE = 9,
    RECORD_DATA_COUNT = 10, /* in its last byte */
    RECORD_FIELDS = 11,
};
enum { STEPS_OF_CALLS = 2, DATA_OF_CALLS = 3 };
enum call_field { CALL_NAME = 1, CALL_SITE = 2, CALL_START_LINE = 3, CALL_FIELDS = 4 };

struct step {
    uint64_t end; /* from the function's entry */
    int64_t value;
};

struct steps {
    VEC_OF(struct step);
};

struct reader {
    const struct elf_file *file;
    struct code *code;
    size_t word, instruction;
    struct str parts[PARTS];
    uint64_t text;
    struct str lists;

    /* Of the function. */
    struct str record, calls;
    struct steps files, lines, inlined;
    uint32_t scope;
    struct ids scopes; /* of its calls; 0 until it is needed */
};

static bool malformed(struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "its table of Go functions is malformed");
}

/* Both give all ones past the end, which is no valid offset. */
static uint32_t u32_at(struct str bytes, uint64_t index) {
    return index < bytes.len / 4 ? load_u32le((const uint8_t *)bytes.ptr + 4 * index) : UINT32_MAX;
}

static uint64_t word_at(const struct reader *r, struct str bytes, size_t index) {
    return r->word == 4 ? u32_at(bytes, index)
                        : u32_at(bytes, 2 * index) | (uint64_t)u32_at(bytes, 2 * index + 1) << 32;
}

static struct str from(struct str bytes, uint64_t offset) {
    return str_slice(bytes, offset, bytes.len);
}

static struct str text_at(struct str part, uint32_t offset) {
    struct str text, rest;
    (void)str_cut(str_slice(from(part, offset), 0, TABLE_MAX_TEXT), '\0', &text, &rest);
    return text;
}

static struct str find_module(const struct reader *r, uint64_t header, uint64_t names) {
    static const char *const homes[] = {".go.module", ".noptrdata", ".data"};
    for (size_t i = 0; i < COUNT_OF(homes); i++) {
        const struct elf_section *home = elf_file_section(r->file, homes[i]);
        struct str bytes = home ? elf_file_bytes_at(r->file, home->header.sh_addr) : STR("");
        for (; bytes.len > MODULE_LISTS * r->word; bytes = from(bytes, r->word))
            if (word_at(r, bytes, 0) == header && word_at(r, bytes, MODULE_NAMES) == names)
                return bytes;
    }
    return STR("");
}

static bool read_steps(const struct reader *r, uint32_t offset, uint64_t size, struct steps *out,
                       struct status *st) {
    struct cursor in = cursor_over(from(r->parts[STEPS], offset));
    struct step step = {0, -1};
    out->len = 0;
    for (int64_t change; offset && step.end < size;) {
        uint32_t count;
        if (!cursor_zigzag(&in, &change) || change < INT32_MIN || change > INT32_MAX)
            return malformed(st);
        if (!change && out->len)
            break;
        if (!cursor_below(&in, UINT32_MAX, &count))
            return malformed(st);
        step = (struct step){step.end + (uint64_t)count * r->instruction, step.value + change};
        if (!vec_push(out, step, st))
            return false;
    }
    return true;
}

static int compare_steps(const void *a, const void *b) {
    return COMPARE(((const struct step *)a)->end, ((const struct step *)b)->end);
}

/* The value at an offset, or -1. It moves *end back to where that changes. */
static int64_t value_at(const struct steps *steps, uint64_t at, uint64_t *end) {
    size_t i = vec_seek(steps->at, steps->len, sizeof *steps->at, &(struct step){.end = at + 1},
                        compare_steps);
    if (i == steps->len)
        return -1;
    *end = steps->at[i].end < *end ? steps->at[i].end : *end;
    return steps->at[i].value;
}

static bool find_line(const struct reader *r, uint64_t at, uint64_t *end, struct code_place *place,
                      struct status *st) {
    int64_t file = value_at(&r->files, at, end), line = value_at(&r->lines, at, end);
    uint64_t index = u32_at(r->record, RECORD_UNIT) + (uint64_t)file;
    place->line = line < 0 ? 0 : (uint32_t)line;
    return file < 0 || code_text(r->code, text_at(r->parts[FILES], u32_at(r->parts[UNITS], index)),
                                 &place->file, st);
}

static bool make_scope(const struct reader *r, uint32_t name, uint32_t start_line,
                       struct code_place call, uint32_t *scope, struct status *st) {
    struct str text = text_at(r->parts[NAMES], name);
    uint32_t function;
    if (!text.len)
        return malformed(st);
    return code_function(r->code, text, start_line, &function, st) &&
           code_scope(r->code, function, call, scope, st);
}

/* A call comes after the one that it was inlined into, so they are made in their order. */
static bool make_calls(struct reader *r, int64_t last, struct status *st) {
    if ((uint64_t)last >= r->calls.len / (sizeof(uint32_t) * CALL_FIELDS))
        return malformed(st);
    while (r->scopes.len <= (size_t)last) {
        struct str call = from(r->calls, r->scopes.len * sizeof(uint32_t) * CALL_FIELDS);
        uint64_t site = u32_at(call, CALL_SITE), end = UINT64_MAX;
        int64_t parent = value_at(&r->inlined, site, &end);
        if (parent >= (int64_t)r->scopes.len)
            return malformed(st);
        struct code_place place = {.scope = parent < 0 ? r->scope : r->scopes.at[parent]};
        uint32_t scope;
        if (!find_line(r, site, &end, &place, st) ||
            !make_scope(r, u32_at(call, CALL_NAME), u32_at(call, CALL_START_LINE), place, &scope,
                        st) ||
            !vec_push(&r->scopes, scope, st))
            return false;
    }
    return true;
}

static bool read_record(struct reader *r, uint64_t size, struct status *st) {
    struct str record = r->record;
    uint64_t lists = u32_at(record, RECORD_STEP_LISTS);
    bool has_calls =
        lists > STEPS_OF_CALLS && u32_at(record, RECORD_DATA_COUNT) >> 24 > DATA_OF_CALLS;
    uint32_t calls = has_calls ? u32_at(record, RECORD_FIELDS + lists + DATA_OF_CALLS) : UINT32_MAX;
    uint32_t inlined = calls == UINT32_MAX ? 0 : u32_at(record, RECORD_FIELDS + STEPS_OF_CALLS);
    r->calls = from(r->lists, calls);
    r->scopes.len = 0;
    return read_steps(r, u32_at(record, RECORD_FILES), size, &r->files, st) &&
           read_steps(r, u32_at(record, RECORD_LINES), size, &r->lines, st) &&
           read_steps(r, inlined, size, &r->inlined, st) &&
           make_scope(r, u32_at(record, RECORD_NAME), u32_at(record, RECORD_START_LINE),
                      (struct code_place){0}, &r->scope, st);
}

static bool read_function(struct reader *r, uint64_t i, struct status *st) {
    struct str table = r->parts[FUNCTIONS];
    uint64_t entry = u32_at(table, 2 * i), next = u32_at(table, 2 * i + 2);
    uint64_t start = r->text + entry, size = next - entry;
    if (next < entry || next == UINT32_MAX || r->text > UINT64_MAX - next)
        return malformed(st);
    r->record = from(table, u32_at(table, 2 * i + 1));
    if (!read_record(r, size, st))
        return false;
    if (r->lines.len && r->lines.at[r->lines.len - 1].end < size) /* padding follows */
        size = r->lines.at[r->lines.len - 1].end;
    for (uint64_t at = 0, end; r->lines.len && at < size; at = end) {
        end = size;
        int64_t call = value_at(&r->inlined, at, &end);
        if (call >= 0 && !make_calls(r, call, st))
            return false;
        struct code_place place = {.scope = call < 0 ? r->scope : r->scopes.at[call]};
        if (!find_line(r, at, &end, &place, st) ||
            !code_add(r->code, start + at, start + end, place, st))
            return false;
    }
    return true;
}

bool pclntab_read(const struct elf_file *file, struct code *code, struct status *st) {
    const struct elf_section *section = elf_file_go_table(file);
    uint64_t address = section ? section->header.sh_addr : 0;
    struct str table = section ? elf_file_bytes_at(file, address) : STR("");
    if (table.len < 8 || !str_has_prefix(table, MAGIC))
        return true;
    struct reader r = {file, code, .word = (uint8_t)table.ptr[7],
                       .instruction = (uint8_t)table.ptr[6]};
    if (r.word != 4 && r.word != 8)
        return malformed(st);
    struct str words = from(table, 8);
    for (size_t i = 0; i < PARTS; i++)
        r.parts[i] = from(table, word_at(&r, words, WORD_PARTS + i));
    struct str module = find_module(&r, address, address + word_at(&r, words, WORD_PARTS + NAMES));
    r.text = word_at(&r, module, MODULE_TEXT);
    r.lists = elf_file_bytes_at(file, word_at(&r, module, MODULE_LISTS));
    uint64_t count = r.lists.len ? word_at(&r, words, WORD_FUNCTION_COUNT) : 0;
    bool ok = true;
    for (uint64_t i = 0; ok && i < count; i++)
        ok = read_function(&r, i, st);
    vec_release(&r.files);
    vec_release(&r.lines);
    vec_release(&r.inlined);
    vec_release(&r.scopes);
    return ok;
}
