#include "cmd/storage_apart.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool url_is_within(const char *url, const char *outer_url) {
    struct str inner = str_trim_end(str_from(url), '/');
    struct str outer = str_trim_end(str_from(outer_url), '/');
    return str_has_prefix(inner, outer) && (inner.len == outer.len || inner.ptr[outer.len] == '/');
}

struct real_path {
    char text[PATH_MAX];
};

static bool lies_within(struct real_path path, const struct stat *outer) {
    struct stat info;
    for (char *at = path.text;; at = dirname(at)) {
        if (stat(at, &info) == 0 && info.st_dev == outer->st_dev && info.st_ino == outer->st_ino)
            return true;
        if (!at[1])
            return false;
    }
}

static bool enter(struct real_path *path, struct str part) {
    struct real_path joined, next;
    int len = snprintf(joined.text, PATH_MAX, "%s/%.*s", path->text, (int)part.len, part.ptr);
    if (len >= PATH_MAX || !realpath(joined.text, next.text))
        return false;
    *path = next;
    return true;
}

/* Follows the path part by part, as making it would: a folder made on the way counts too. */
static bool path_is_within(const char *path, const char *outer_path) {
    struct real_path reached;
    struct stat outer;
    if (stat(outer_path, &outer) != 0 || !realpath(path[0] == '/' ? "/" : ".", reached.text))
        return false;
    int absent = 0; /* how far the path has gone below that */
    for (struct str rest = str_from(path), part; rest.len;) {
        str_cut(rest, '/', &part, &rest);
        if (!part.len || str_is(part, ".") || (!absent && enter(&reached, part)))
            continue;
        if (lies_within(reached, &outer))
            return true;
        absent += absent && str_is(part, "..") ? -1 : 1;
    }
    return lies_within(reached, &outer);
}

bool storage_check_apart(const struct storage_settings *settings, const char *place,
                         struct status *st) {
    if (bucket_is_url(place) != (settings->bucket != NULL))
        return true;
    const char *own = settings->bucket ? settings->bucket
                      : settings->data ? settings->data
                                       : STORAGE_DEFAULT_DIRECTORY;
    if (settings->bucket && (strpbrk(own, "@?") || strpbrk(place, "@?"))) /* not to be repeated */
        return status_fail(st, STATUS_INVALID_ARGUMENT, BUCKET_URL_WITH_SECRET);
    bool (*is_within)(const char *, const char *) =
        settings->bucket ? url_is_within : path_is_within;
    return (!is_within(own, place) && !is_within(place, own)) ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "the store in %s overlaps Pyroscope's bucket in %s, which is never written; "
                       "give %s a place of its own",
                       own, place, settings->bucket ? "--bucket" : "--data");
}
