/* Every source of names for native code that a process has. A file is looked for in this order:
 *
 *   1. among the uploads of the tenant
 *   2. among the local files
 *   3. on the debuginfod servers
 *
 * The first table with lines is taken, and failing that the first without. A mapping that has no
 * build ID is matched by name, with the local files only, and must then pass library_check_build.
 * Any thread. */
#ifndef NATIVE_LIBRARY_H
#define NATIVE_LIBRARY_H
#include "symdb/native/find/build_check.h"
#include "symdb/native/find/debuginfod.h"
#include "symdb/native/shelf.h"
#include "symdb/native/upload/lists.h"

struct library_options {   /* all is borrowed */
    struct bucket *bucket; /* for uploads; may be NULL */
    const char *const *paths;
    size_t path_count;
    bool watches; /* files may come and go there */
    struct debuginfod_options debuginfod;
    int64_t patience; /* how long a query waits for files to be fetched and read */
    void (*tell)(struct str subject, const char *trouble); /* on any thread */
};

struct library *library_open(const struct library_options *options, struct status *st);
void library_close(struct library *library); /* accepts NULL */

struct upload_lists *library_uploads(const struct library *library); /* NULL without a bucket */
struct cache *library_cache(const struct library *library);

/* A file that a profile has addresses in. */
struct wanted_file {
    struct build_id id;
    struct str name; /* if there is no ID */
    struct table_place place;
    bool is_pending; /* the first try to make a table for it, or a better one, has not ended */
    struct hash128 program; /* the stamp of the file that the name has led to, or zeros */
};

/* Whether looking for a mapping's file can be of any use. If so, *out borrows from `path`. */
bool library_may_have(const struct library *library, struct str build_id, struct str path,
                      struct wanted_file *out);

/* Until when a query that began then may wait: it keeps half of its time for its own work. */
int64_t library_wait_until(const struct library *library, int64_t began,
                           const struct cancel *cancel);

/* Sets the place of each file's table, which borrows the tenant. It asks for those that must first
 * be made, and waits for them until `until` at most. It heeds the thread's current cancel. */
bool library_find(struct library *library, struct str tenant, struct wanted_file *files,
                  size_t count, int64_t until, struct status *st);

/* For a file that was found by its name: sets whether it may be the build that `mapping` of `db`
 * was recorded from, and tells the trouble if not. */
bool library_check_build(struct library *library, struct wanted_file *file, const struct symdb *db,
                         uint32_t mapping, const struct call_sites *calls, bool *fits,
                         struct status *st);
#endif
