/* For a child process that is about to read untrusted bytes with a library. */
#ifndef SYS_CONFINE_H
#define SYS_CONFINE_H
#include <stddef.h>
#include <stdint.h>

#include "pkg/base/status.h"

/* From now on this process, which has one thread, can only compute, take up to `memory` more, read
 * the files that it has open and write to its pipes. It ends with its parent's thread, or after
 * `cpu_time` nanoseconds. Under a sanitizer, memory and system calls are not limited. */
bool confine_self(size_t memory, int64_t cpu_time, struct status *st);
#endif
