/* Functions, lines and inlined calls from DWARF, on libdw. */
#ifndef NATIVE_ELF_DWARF_H
#define NATIVE_ELF_DWARF_H
#include "symdb/native/elf/symtab.h"

/* `supplement` may be NULL. It is the file in which dwz has put what several debug files share. If
 * one is needed and this is not it, *lacking gets its ID, and what has its name there is left to
 * `symbols`.
 *
 * libdw then looks for it at a path that the file names. A caller that does not trust the file must
 * have given up opening files. */
bool dwarf_read(struct elf_file *file, struct elf_file *supplement, const struct symtab *symbols,
                struct code *code, struct build_id *lacking, struct status *st);
#endif
