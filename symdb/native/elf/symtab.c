#include "symdb/native/elf/symtab.h"

/* Of the aliases `__libc_malloc` and `malloc`, people know the second. */
static unsigned rank_of(const GElf_Sym *symbol, struct str name) {
    size_t underscores = str_take_run(&name, "_", true).len;
    return (symbol->st_size ? 0U : 16U) + (GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE ? 8U : 0U) +
           (GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? 4U : 0U) +
           (underscores < 3 ? (unsigned)underscores : 3U);
}

static bool names_code(const GElf_Sym *symbol, struct str name) {
    int type = GELF_ST_TYPE(symbol->st_info);
    if (!name.len || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
        return false;
    return type == STT_FUNC || type == STT_GNU_IFUNC ||
           (type == STT_NOTYPE && name.ptr[0] != '$' && name.ptr[0] != '.');
}

static bool read_table(const struct elf_file *file, const struct elf_section *table,
                       struct symtab *out, struct status *st) {
    Elf_Data *data = elf_getdata(table->handle, NULL);
    if (!data)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "cannot read its symbols: %s",
                           elf_errmsg(-1));
    GElf_Sym symbol;
    for (int i = 1; i < INT32_MAX && gelf_getsym(data, i, &symbol); i++) {
        struct str name = str_from(elf_strptr(file->elf, table->header.sh_link, symbol.st_name));
        struct str version;
        (void)str_cut(name, '@', &name, &version);
        uint64_t start = symbol.st_value & (file->header.e_machine == EM_ARM ? ~1ULL : ~0ULL);
        const struct table_segment *code = elf_file_code_at(file, start);
        /* One without a size runs up to the next, and the dynamic table lacks most of those. */
        bool has_extent = symbol.st_size || table->header.sh_type == SHT_SYMTAB;
        if (!code || !has_extent || !names_code(&symbol, name))
            continue;
        uint64_t room = code->address + code->size - start;
        uint64_t size = symbol.st_size && symbol.st_size < room ? symbol.st_size : room;
        struct elf_symbol found = {start, start + size, name, .rank = rank_of(&symbol, name)};
        if (!vec_push(out, found, st))
            return false;
    }
    return true;
}

static int compare_symbols(const void *left, const void *right) {
    const struct elf_symbol *a = left, *b = right;
    int order = COMPARE(a->start, b->start);
    if (!order)
        order = COMPARE(a->rank, b->rank);
    if (!order)
        order = COMPARE(a->name.len, b->name.len);
    return order ? order : str_compare(a->name, b->name);
}

static bool has_size(const struct elf_symbol *symbol) {
    return symbol->rank < 16;
}

/* Aliases go, and so do the labels within a function. */
static void keep_apart(struct symtab *symbols) {
    size_t kept = 0;
    for (size_t i = 0; i < symbols->len; i++) {
        struct elf_symbol next = symbols->at[i], *last = kept ? &symbols->at[kept - 1] : NULL;
        if (last && next.start < last->end) {
            if (next.start == last->start || (has_size(last) && next.end <= last->end) ||
                (has_size(last) && !has_size(&next)))
                continue;
            last->end = next.start;
        }
        symbols->at[kept++] = next;
    }
    symbols->len = kept;
}

bool symtab_read(const struct elf_file *file, struct symtab *out, struct status *st) {
    static const char *const names[] = {".symtab", ".dynsym"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct elf_section *table = elf_file_section(file, names[i]);
        if (table && !read_table(file, table, out, st))
            return false;
    }
    vec_sort(out->at, out->len, sizeof *out->at, compare_symbols);
    keep_apart(out);
    return true;
}

static int compare_ends(const void *a, const void *b) {
    return COMPARE(((const struct elf_symbol *)a)->end, ((const struct elf_symbol *)b)->end);
}

/* The first that ends after the address. */
static size_t seek(const struct symtab *symbols, uint64_t address) {
    return vec_seek(symbols->at, symbols->len, sizeof *symbols->at,
                    &(struct elf_symbol){.end = address + 1}, compare_ends);
}

struct elf_symbol *symtab_at(const struct symtab *symbols, uint64_t address) {
    size_t i = seek(symbols, address);
    return i < symbols->len && symbols->at[i].start <= address ? &symbols->at[i] : NULL;
}

static bool make_scope(struct elf_symbol *symbol, struct code *code, struct status *st) {
    uint32_t function;
    return symbol->scope ||
           (code_function(code, symbol->name, 0, &function, st) &&
            code_scope(code, function, (struct code_place){0}, &symbol->scope, st));
}

bool symtab_name(const struct symtab *symbols, struct code *code, uint64_t start, uint64_t end,
                 struct code_place place, struct status *st) {
    for (size_t i = seek(symbols, start); i < symbols->len && symbols->at[i].start < end; i++) {
        struct elf_symbol *symbol = &symbols->at[i];
        uint64_t from = symbol->start > start ? symbol->start : start;
        uint64_t to = symbol->end < end ? symbol->end : end;
        if (code_covers(code, from, to))
            continue;
        if (!make_scope(symbol, code, st))
            return false;
        place.scope = symbol->scope;
        if (!code_add(code, from, to, place, st))
            return false;
    }
    return true;
}
