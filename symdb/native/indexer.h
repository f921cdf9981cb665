/* Making a table of names in a child process, since the file is untrusted and libdw's memory cannot
 * be counted. The child is this program. It can open no file or socket, has none of our
 * environment, and has limits on time and memory. One runs at a time. Any thread. */
#ifndef NATIVE_INDEXER_H
#define NATIVE_INDEXER_H
#include "pkg/base/cancel.h"
#include "symdb/native/table.h"

struct indexed { /* {0} may be released */
    struct buf output;
    struct str table; /* within that; it has been checked */
    struct table_footer footer;
};

/* Takes open files; `supplement` is as in elf/dwarf.h, or -1. Release `out` either way.
 *
 *     STATUS_INVALID_ARGUMENT    the file is bad, or takes too long
 *     STATUS_OUT_OF_RANGE        it needs more memory than a child may have
 *     STATUS_RESOURCE_EXHAUSTED  there is no memory for a child just now */
bool indexer_run(int file, int supplement, const struct cancel *cancel, struct indexed *out,
                 struct status *st);
void indexed_release(struct indexed *indexed);

/* The first call of main(). It returns unless this process is such a child. */
void indexer_serve(int argc, char **argv);
#endif
