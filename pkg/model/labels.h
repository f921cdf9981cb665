/* The labels of a series. */
#ifndef MODEL_LABELS_H
#define MODEL_LABELS_H
#include "pkg/base/arena.h"

#define LABEL_NAME "__name__"
#define LABEL_PROFILE_TYPE "__profile_type__"
#define LABEL_SERVICE "service_name"
#define LABEL_SERVICE_COPY "__service_name__"

/* Which version of which code a series ran. */
#define LABEL_REPOSITORY "service_repository"
#define LABEL_GIT_REF "service_git_ref"
#define LABEL_ROOT_PATH "service_root_path"

/* The names of the labels that a series got from samples, and not from their profile, on a line
 * each and ascending. Series that differ only in those come from one instance. */
#define LABEL_SAMPLE_LABELS "__by__"

/* What some SDKs call their process. Only series of snapshots keep it, as only a level needs to
 * know how many senders share their other labels. */
#define LABEL_SESSION "__session_id__"

/* Pyroscope's sampling gives it to profiles that it has reduced to their total. */
#define LABEL_SAMPLED "__sampled__"

#define UNKNOWN_SERVICE "unknown_service" /* of a profile that names none */

struct label {
    struct str name, value;
};

/* Borrows the array and its strings. In a series they ascend by name, no name comes twice, and no
 * value is empty. */
struct labels {
    const struct label *at;
    size_t len;
};

/* These labels only tell which instance a series belongs to. No list or exemplar shows them. */
static inline bool label_is_hidden(struct str name) {
    return str_is(name, LABEL_SAMPLE_LABELS) || str_is(name, LABEL_SESSION);
}

/* Empty for a label that is absent. They need not be sorted. */
struct str labels_get(struct labels labels, struct str name);

/* Pair by pair, name then value, bytewise; a prefix sorts first. */
int labels_compare(struct labels a, struct labels b);

void labels_sort(struct label *labels, size_t count);

/* Copies the array and its strings into `arena`. */
bool labels_copy(struct labels labels, struct arena *arena, struct labels *out, struct status *st);
#endif
