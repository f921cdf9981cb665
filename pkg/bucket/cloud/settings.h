/* A bucket's URL, and the variables of the environment. A mistake is STATUS_INVALID_ARGUMENT, and
 * no message repeats what may be a secret. */
#ifndef BUCKET_CLOUD_SETTINGS_H
#define BUCKET_CLOUD_SETTINGS_H
#include "pkg/base/arena.h"
#include "pkg/base/buf.h"

struct cloud_place {
    const char *url;    /* SCHEME://NAME/PREFIX */
    const char *name;   /* needs no encoding */
    const char *prefix; /* of every key: empty, or ending in a slash */
};

/* `url` begins with `scheme`. The texts go in `arena`. */
bool cloud_place_read(const char *url, const char *scheme, struct arena *arena,
                      struct cloud_place *out, struct status *st);

const char *cloud_variable(const char *name); /* NULL if it is unset or empty */

/* Without the white space around it, as a secret made from a file often has. */
struct str cloud_value(const char *name);

/* `first` if that variable is set, and otherwise `second`. */
const char *cloud_either(const char *first, const char *second);

/* Whether it is a name that can stand in a host name or a path as it is. */
bool cloud_is_word(struct str text, size_t longest);

/* Checks an http:// or https:// URL that came from `source`, and drops the slashes at its end. */
bool cloud_check_endpoint(const char *source, struct str *endpoint, struct status *st);

/* The same for a variable, or for `usual` if that is not set. */
bool cloud_endpoint(const char *variable, const char *usual, struct str *out, struct status *st);

/* The same for one that may also be a bare HOST or HOST:PORT, which means http://. */
bool cloud_host(const char *variable, const char *usual, struct arena *arena, struct str *out,
                struct status *st);

/* Appends the content of the file that a variable names. A failure names the variable. */
bool cloud_read_file(const char *variable, struct buf *out, struct status *st);
#endif
