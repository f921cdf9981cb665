/* From an ELF file to its table of names. An address is named from DWARF, else from Go's table,
 * else from the symbol tables. It runs in the child process of indexer.h. */
#ifndef NATIVE_ELF_INDEX_H
#define NATIVE_ELF_INDEX_H
#include "symdb/native/elf/file.h"

/* `supplement` is as in dwarf.h, and `out` is empty. A file that names nothing is refused. */
bool index_file(struct elf_file *file, struct elf_file *supplement, struct buf *out,
                struct status *st);
#endif
