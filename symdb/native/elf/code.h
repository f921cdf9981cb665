/* What is known of a file's code, on its way into a table: spans of addresses, each with its
 * source line and its scope. A scope is a function, or a call that was inlined into another scope.
 *
 * The better sources come first. After each, code_settle is called, and later spans then count only
 * where there are none yet. */
#ifndef NATIVE_ELF_CODE_H
#define NATIVE_ELF_CODE_H
#include "pkg/base/intern.h"
#include "pkg/format/demangle/demangle.h"
#include "symdb/native/table.h"

struct code_function {
    uint32_t name, system_name; /* texts */
    uint32_t start_line;
};

struct code_place {
    uint32_t scope; /* 0 is none */
    uint32_t file;  /* a text */
    uint32_t line;
};

struct code_scope {
    uint32_t function;
    uint32_t depth;         /* 1 if it is not inlined */
    struct code_place call; /* where it was inlined, or {0} */
};

struct code_span {
    uint64_t start;
    uint32_t size;
    struct code_place place;
};

struct code { /* in every table, 0 is blank */
    struct strtab texts;
    VEC(struct code_function) functions;
    VEC(struct code_scope) scopes;
    VEC(struct code_span) spans;
    size_t settled; /* so many spans are in order, and apart */

    struct hashindex function_index, scope_index;
    struct ids demangled; /* by text; 0 until it is known */
    struct demangler demangler;
    struct buf clean;
};

bool code_init(struct code *code, struct status *st); /* release it either way */
void code_release(struct code *code);

/* Any bytes are made clean UTF-8, of at most TABLE_MAX_TEXT. */
bool code_text(struct code *code, struct str text, uint32_t *id, struct status *st);

/* `symbol` is demangled here. */
bool code_function(struct code *code, struct str symbol, uint64_t start_line, uint32_t *id,
                   struct status *st);

/* Calls that are inlined deeper than a table allows get the scope of their caller. */
bool code_scope(struct code *code, uint32_t function, struct code_place call, uint32_t *id,
                struct status *st);

bool code_add(struct code *code, uint64_t start, uint64_t end, struct code_place place,
              struct status *st);

/* Whether settled spans have all of those addresses. */
bool code_covers(const struct code *code, uint64_t start, uint64_t end);

/* Gives whether any were added. */
bool code_settle(struct code *code);
#endif
