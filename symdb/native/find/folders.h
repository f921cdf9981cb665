/* The ELF files at and below the paths of --symbols, by build ID and by name. Only their headers
 * are read here. Any thread. */
#ifndef NATIVE_FIND_FOLDERS_H
#define NATIVE_FIND_FOLDERS_H
#include <limits.h>

#include "pkg/base/hash.h"
#include "pkg/base/status.h"
#include "symdb/native/build_id.h"

struct found_file {
    struct build_id id;   /* may be none */
    struct build_id key;  /* finds the files of its build, also if it has no ID */
    struct hash128 stamp; /* changes with the file */
    bool has_lines;
    char path[PATH_MAX];
};

/* It borrows the paths, which must exist. With `watches`, a thread looks at them again about every
 * second, or less often if they hold so much that this would keep it busy. */
struct folders *folders_open(const char *const *paths, size_t count, bool watches,
                             struct status *st);
void folders_close(struct folders *folders); /* accepts NULL */

enum folders_match { FOLDERS_NONE, FOLDERS_FOUND, FOLDERS_AMBIGUOUS, FOLDERS_NO_PROGRAM };

/* Of the files of one build, gives the one that has the most to name code with. */
enum folders_match folders_find_id(struct folders *folders, const struct build_id *id,
                                   struct found_file *out);

/* The name by which a mapping's file is looked for. It borrows from `path`. */
struct str folders_name_of(struct str path);

/* Gives the program or library itself, with its code, as build_check.h needs that. The files
 * `name`, `name.debug` and `name.dbg` must all be of one build. Those without a build ID are, if
 * they lie in one folder. */
enum folders_match folders_find_name(struct folders *folders, struct str name,
                                     struct found_file *out);

/* What to tell the user of FOLDERS_AMBIGUOUS and FOLDERS_NO_PROGRAM. */
const char *folders_explain(enum folders_match match);

/* Gives -1 and STATUS_UNAVAILABLE if it cannot be opened, or has changed since it was found. */
int folders_open_file(const struct found_file *file, struct status *st);
#endif
