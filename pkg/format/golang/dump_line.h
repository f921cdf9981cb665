/* The lines of a dump of goroutines. A log may have put words of its own before each of them. What
 * the functions give borrows the line. */
#ifndef FORMAT_GOLANG_DUMP_LINE_H
#define FORMAT_GOLANG_DUMP_LINE_H
#include "pkg/base/str.h"

/* "goroutine 7 [chan receive, 5 minutes]:" */
struct dump_header {
    uint64_t id;
    struct str state;  /* "chan receive" */
    struct str labels; /* from their opening brace on; mostly empty */
    bool has_prefix;
};
bool dump_parse_header(struct str line, struct dump_header *out);

/* "main.(*Cart).total(0xc000012345, {0x1, 0x2})". If there may be a prefix, *words is its size. */
bool dump_parse_call(struct str line, bool has_prefix, struct str *name, size_t *words);

/* "\t/src/cart.go:12 +0x1d", after a prefix of so many words. */
bool dump_parse_place(struct str line, size_t words, struct str *file, int64_t *number);

/* "created by main.main in goroutine 1" */
bool dump_parse_creator(struct str line, struct str *name);

/* Whether the compiler made this function for a go or defer statement, as "main.main.gowrap1". */
bool dump_is_wrapper(struct str name);

/* "...12 frames elided..." */
bool dump_is_gap(struct str line);

/* Whether it announces the frames of something that is not a goroutine of the dump. */
bool dump_is_other_stack(struct str line);

/* Whether it is how the runtime or net/http starts to tell of a panic, a fault or a signal. */
bool dump_is_cause(struct str line);

/* What is left of `line` after a prefix of so many words. */
struct str dump_without_prefix(struct str line, size_t words);
#endif
