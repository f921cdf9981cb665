/* An ELF file, with its DWARF, its symbols and Go's table: it is refused, or its table is sound. */
#include "symdb/native/elf/index.h"
#include "test/fuzz/fuzz.h"
#include "test/fuzz/name_tables.h"

/* Here no limit keeps libdw from opening what the input names, or libelf from expanding a bomb. */
static bool needs_confinement(const struct elf_file *file) {
    for (size_t i = 0; i < file->sections.len; i++) {
        const struct elf_section *section = &file->sections.at[i];
        if (section->header.sh_flags & SHF_COMPRESSED || strstr(section->name, "altlink") ||
            strstr(section->name, ".z"))
            return true;
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct status st = {0};
    struct buf bytes = {0}, table = {0};
    struct elf_file file;
    buf_add(&bytes, data, size);
    if (!elf_file_over(&file, bytes.ptr, bytes.len, &st)) {
        fuzz_check_refusal(&st);
    } else if (!needs_confinement(&file)) {
        if (index_file(&file, NULL, &table, &st))
            assert(fuzz_walk_table(buf_view(&table), &st));
        else
            fuzz_check_refusal(&st);
    }
    elf_file_close(&file);
    buf_release(&bytes);
    buf_release(&table);
    return 0;
}
