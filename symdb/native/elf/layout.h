/* Where code lies in the file that is run. Profiles have offsets in that file, and DWARF has
 * addresses. A debug file has the addresses of the sections but has lost their offsets, and its
 * program headers may be rewritten or gone. The offsets are then worked out as a linker does. */
#ifndef NATIVE_ELF_LAYOUT_H
#define NATIVE_ELF_LAYOUT_H
#include <gelf.h>

#include "symdb/native/table.h"

struct layout_loads {
    VEC_OF(GElf_Phdr);
};

/* Appends the program headers of the segments that are loaded. */
bool layout_read_loads(Elf *elf, struct layout_loads *out, struct status *st);

/* Appends each section of code, by address. */
bool layout_find(Elf *elf, const GElf_Ehdr *header, struct table_segments *out, struct status *st);
#endif
