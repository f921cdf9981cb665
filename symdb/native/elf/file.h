/* An ELF file, on libelf: what it is, and where its code lies. What is wrong with a file is
 * STATUS_INVALID_ARGUMENT. */
#ifndef NATIVE_ELF_FILE_H
#define NATIVE_ELF_FILE_H
#include <gelf.h>

#include "symdb/native/table.h"

struct elf_section {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *name;
};

struct elf_file { /* {0} may be closed */
    Elf *elf;
    GElf_Ehdr header;
    VEC(struct elf_section) sections; /* by their numbers */
    struct build_id id;
    struct table_segments code; /* its sections of code, by address */

    struct buf expanded; /* the whole of it, if it came compressed */
    VEC(char *) buffers; /* of sections that we have expanded */
};

/* The first takes a file in gzip or zstd too. `how` is ELF_C_READ_MMAP, or ELF_C_READ for a look at
 * the headers of a file that may shrink meanwhile. They borrow the descriptor or the bytes, which
 * may be written to. Close it either way. */
bool elf_file_open(struct elf_file *file, int fd, Elf_Cmd how, struct status *st);
bool elf_file_over(struct elf_file *file, char *bytes, size_t size, struct status *st);
void elf_file_close(struct elf_file *file);

/* Whether it is a program or a shared library, or the debug file of one. */
bool elf_file_is_linked(const struct elf_file *file);

/* Whether it holds its code, as a program does and a debug file does not. */
bool elf_file_has_code(const struct elf_file *file);

/* What it can give, as enum table_origins. Dynamic symbols alone do not count. */
uint64_t elf_file_origins(const struct elf_file *file);

/* NULL unless there is one of that name with content. */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
const struct elf_section *elf_file_go_table(const struct elf_file *file);

/* What it holds from that address to the end of its section; empty if nothing. */
struct str elf_file_bytes_at(const struct elf_file *file, uint64_t address);

/* The section of code that has the address, or NULL. */
const struct table_segment *elf_file_code_at(const struct elf_file *file, uint64_t address);

/* Before libdw is given it: expands the sections that it will need, and hides the others. */
bool elf_file_prepare_dwarf(struct elf_file *file, struct status *st);
#endif
