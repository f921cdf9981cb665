/* Knowing a call instruction by its bytes, for x86 and AArch64. */
#ifndef NATIVE_ELF_CALLS_H
#define NATIVE_ELF_CALLS_H
#include <stdbool.h>
#include <stdint.h>

/* Whether a call ends with the byte at `offset` of the open file, or just before it: most senders
 * move a return address back into its call, and some do not. `machine` is ELF's number. For other
 * machines the answer is always yes. */
bool calls_may_be_at(int fd, uint16_t machine, uint64_t offset);
#endif
