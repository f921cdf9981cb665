/* Writing what table.h reads. */
#ifndef NATIVE_ELF_TABLE_WRITE_H
#define NATIVE_ELF_TABLE_WRITE_H
#include "symdb/native/elf/code.h"

/* `code` is settled, and `out` is empty. The footer has all but its chunks, which are added. */
bool table_write(const struct code *code, struct table_footer *footer, struct buf *out,
                 struct status *st);
#endif
