/* The functions of a file's symbol tables. */
#ifndef NATIVE_ELF_SYMTAB_H
#define NATIVE_ELF_SYMTAB_H
#include "symdb/native/elf/code.h"
#include "symdb/native/elf/file.h"

struct elf_symbol {
    uint64_t start, end;
    struct str name; /* in the file */
    unsigned rank;   /* among aliases; the lowest is taken */
    uint32_t scope;  /* 0 until it is needed */
};

struct symtab {                /* {0} is empty */
    VEC_OF(struct elf_symbol); /* in order, and apart */
};

bool symtab_read(const struct elf_file *file, struct symtab *out, struct status *st);

/* The one that has the address, or NULL. */
struct elf_symbol *symtab_at(const struct symtab *symbols, uint64_t address);

/* Adds the addresses from `start` to `end` that have symbols, with that file and line. */
bool symtab_name(const struct symtab *symbols, struct code *code, uint64_t start, uint64_t end,
                 struct code_place place, struct status *st);
#endif
