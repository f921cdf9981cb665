/* A copy of a database in which locations that had only addresses have lines. Its stacks have the
 * same numbers. It takes two steps, so that the original need not be held while tables are fetched.
 * For one thread. */
#ifndef NATIVE_SYMBOLIZE_H
#define NATIVE_SYMBOLIZE_H
#include "symdb/native/library.h"
#include "symdb/symdb.h"

/* The files that a database has addresses in, each with the table that was used for it. */
struct used_files { /* {0} is empty */
    VEC_OF(struct wanted_file);
    struct strtab keys; /* which their names point into */
};

/* Whether the library would give the same tables now. It waits as library_find does. */
bool used_files_are_current(const struct used_files *files, struct library *library,
                            struct str tenant, int64_t until, bool *are_current, struct status *st);
size_t used_files_size(const struct used_files *files);
void used_files_release(struct used_files *files);

struct symbolized {
    struct symdb db; /* it takes no imports, and its strings need not be distinct */
    struct used_files files;

    /* Private. */
    struct library *library;
    struct ids file_of; /* for each mapping of the original: its file plus 1, or 0 */
    struct ids named;   /* and its copy for the locations that get names, or 0 */
    VEC(struct open_table) tables;
};

/* Sets *out to NULL if the library can name nothing of `db`, which is told without a request. */
bool symbolize_begin(const struct symdb *db, struct library *library, struct symbolized **out,
                     struct status *st);

/* A file for which there is no table, or only one of another build, keeps its addresses. `until` is
 * as in library_find. */
bool symbolize_finish(struct symbolized *s, struct str tenant, int64_t until, struct status *st);

/* A compact copy that holds on to no table. Two of its stacks may have the same locations. */
struct symdb *symbolized_copy(const struct symbolized *s, struct status *st);

void symbolized_free(struct symbolized *s); /* accepts NULL */
#endif
