/* Damage and lack of memory, for readers of binary input to survive. */
#ifndef TEST_SUPPORT_MUTATION_H
#define TEST_SUPPORT_MUTATION_H
#include "pkg/format/format.h"

typedef bool mutation_reader(struct str bytes, struct format_result *out, struct status *st);

/* Gives `read` copies of `input` that are cut short or have a few bytes changed, each in memory of
 * exactly its size. Some must give sound profiles, and the others be refused as bad input. Then
 * fails each of its allocations in turn. */
void mutation_check(struct str input, mutation_reader *read);
void mutation_check_file(const char *path, mutation_reader *read);
#endif
