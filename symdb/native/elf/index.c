#include "symdb/native/elf/index.h"

#include "symdb/native/elf/dwarf.h"
#include "symdb/native/elf/pclntab.h"
#include "symdb/native/elf/table_write.h"

static bool read_code(struct elf_file *file, struct elf_file *supplement,
                      const struct symtab *symbols, struct code *code, struct table_footer *footer,
                      struct status *st) {
    if (elf_file_origins(file) & TABLE_FROM_DWARF &&
        !dwarf_read(file, supplement, symbols, code, &footer->lacking, st))
        return false;
    footer->origins |= code_settle(code) ? TABLE_FROM_DWARF : 0U;

    /* A table that cannot be read may be of a later Go, so the other sources are not given up. */
    if (!pclntab_read(file, code, st)) {
        if (st->code != STATUS_INVALID_ARGUMENT || !(code->settled || symbols->len))
            return false;
        code->spans.len = code->settled;
    }
    footer->origins |= code_settle(code) ? TABLE_FROM_GO : 0U;

    if (!symtab_name(symbols, code, 0, UINT64_MAX, (struct code_place){0}, st))
        return false;
    footer->origins |= code_settle(code) ? TABLE_FROM_SYMBOLS : 0U;
    return footer->origins ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "it names no function: it is stripped, so give its debug file");
}

static int compare_offsets(const void *a, const void *b) {
    return COMPARE(((const struct table_segment *)a)->offset,
                   ((const struct table_segment *)b)->offset);
}

static bool list_segments(const struct elf_file *file, struct table_segments *out,
                          struct status *st) {
    for (size_t i = 0; i < file->code.len; i++)
        if (!vec_push(out, file->code.at[i], st))
            return false;
    vec_sort(out->at, out->len, sizeof *out->at, compare_offsets);
    return true;
}

bool index_file(struct elf_file *file, struct elf_file *supplement, struct buf *out,
                struct status *st) {
    if (!elf_file_is_linked(file))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "it is no program or shared library, nor the debug file of one");
    struct code code;
    struct symtab symbols = {0};
    struct table_footer footer = {.id = file->id};
    bool ok = code_init(&code, st) && symtab_read(file, &symbols, st) &&
              read_code(file, supplement, &symbols, &code, &footer, st) &&
              list_segments(file, &footer.segments, st) && table_write(&code, &footer, out, st);
    table_footer_release(&footer);
    vec_release(&symbols);
    code_release(&code);
    return ok;
}
