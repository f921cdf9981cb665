#include "symdb/native/elf/calls.h"

#include <elf.h>
#include <unistd.h>

#include "pkg/base/cursor.h"

enum { LONGEST_X86_CALL = 7, ARM_INSTRUCTION = 4 }; /* the first without its prefixes */

/* The length of `FF /2`, by the two bytes after the FF: ModRM and, if that asks for one, SIB. */
static size_t indirect_call_length(uint8_t modrm, uint8_t sib) {
    unsigned mode = modrm >> 6, base = modrm & 7U;
    if (mode == 3) /* through a register */
        return 2;
    size_t length = base == 4 ? 3 : 2;
    if (mode == 0)
        return length + ((base == 4 ? sib & 7U : base) == 5 ? 4 : 0);
    return length + (mode == 1 ? 1 : 4);
}

/* LONGEST_X86_CALL bytes before `end` can be read, and the one at it. */
static bool x86_call_ends_at(const uint8_t *end) {
    for (size_t length = 2; length <= LONGEST_X86_CALL; length++) {
        const uint8_t *call = end - length;
        if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 &&
            indirect_call_length(call[1], call[2]) == length)
            return true;
    }
    return end[-5] == 0xe8;
}

/* BL; or BLR, with or without a signed pointer. */
static bool is_arm_call(const uint8_t *bytes) {
    uint32_t word = load_u32le(bytes);
    return word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000;
}

static bool read_at(int fd, uint64_t offset, uint8_t *out, size_t len) {
    return pread(fd, out, len, (off_t)offset) == (ssize_t)len;
}

bool calls_may_be_at(int fd, uint16_t machine, uint64_t offset) {
    uint8_t bytes[LONGEST_X86_CALL + 2] = {0};
    if (machine == EM_X86_64 || machine == EM_386)
        return read_at(fd, offset - LONGEST_X86_CALL, bytes, LONGEST_X86_CALL + 1) &&
               (x86_call_ends_at(bytes + LONGEST_X86_CALL + 1) ||
                x86_call_ends_at(bytes + LONGEST_X86_CALL));
    if (machine != EM_AARCH64)
        return true;
    uint64_t within = offset % ARM_INSTRUCTION;
    return read_at(fd, offset - within - ARM_INSTRUCTION, bytes, 2 * (size_t)ARM_INSTRUCTION) &&
           (is_arm_call(bytes + ARM_INSTRUCTION) || (!within && is_arm_call(bytes)));
}
