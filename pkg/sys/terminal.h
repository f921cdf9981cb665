/* Text from others, on its way to a terminal. */
#ifndef SYS_TERMINAL_H
#define SYS_TERMINAL_H
#include "pkg/base/buf.h"

/* Escapes whatever a terminal would obey, and replaces what is not UTF-8. */
void terminal_write(struct buf *out, struct str s);
#endif
