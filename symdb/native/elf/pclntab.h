/* Functions, lines and inlined calls from the table that Go's runtime reads, which stripping
 * leaves. It is read as Go 1.20 and later write it, for little-endian machines. */
#ifndef NATIVE_ELF_PCLNTAB_H
#define NATIVE_ELF_PCLNTAB_H
#include "symdb/native/elf/code.h"
#include "symdb/native/elf/file.h"

/* It adds nothing if the file has no table of that form. */
bool pclntab_read(const struct elf_file *file, struct code *code, struct status *st);
#endif
