/* Tables of names for the files of --symbols and of debuginfod servers. They are made in the
 * background when they are first asked for, and kept in a temporary file until the process ends: a
 * querier may not write to its bucket. What failed is tried again, ever less often, when it is
 * asked for. Any thread. */
#ifndef NATIVE_FIND_FINDER_H
#define NATIVE_FIND_FINDER_H
#include "symdb/native/find/debuginfod.h"
#include "symdb/native/find/folders.h"
#include "symdb/native/shelf.h"

struct finder_options {
    struct folders *folders; /* these two are borrowed, and may be NULL */
    struct debuginfod *servers;
    int64_t patience; /* for how long after it was first asked for a table is worth waiting for */
    void (*tell)(struct str subject, const char *trouble);
};

struct finder *finder_new(const struct finder_options *options, struct status *st);
void finder_free(struct finder *finder); /* ends its work; accepts NULL */

/* Of the tables that were asked for and are not there. {0} is none. */
struct finder_outlook {
    bool is_pending; /* the first try to make one has not ended */
    bool is_coming;  /* and it is still worth waiting for */
};

/* These do not wait. They fill in `out` if the table is there, and else add to `outlook`. */
bool finder_local(struct finder *finder, const struct found_file *file, struct table_place *out,
                  struct finder_outlook *outlook, struct status *st);
bool finder_remote(struct finder *finder, const struct build_id *id, struct table_place *out,
                   struct finder_outlook *outlook, struct status *st);

/* Tells the trouble, unless it has for that subject. */
bool finder_tell_once(struct finder *finder, struct str subject, const char *trouble,
                      struct status *st);

/* How many tries to make a table have ended. */
uint64_t finder_progress(struct finder *finder);

/* Returns once more than `progress` have, and at the latest at `until` or after a few milliseconds.
 */
void finder_wait(struct finder *finder, uint64_t progress, int64_t until);
#endif
