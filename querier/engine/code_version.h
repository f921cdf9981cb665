/* The version of the code that a series ran, as its labels give it.
 *
 * Grafana finds a function's source through JSON that it looks for in a mapping's build ID. So in a
 * pprof answer, the mappings of a series that has any of these labels get a build ID such as
 *
 *   {"repository":"...","git_ref":"...","build_id":"the real one","root_path":"..."}
 *
 * without the members that are empty. The store keeps the real one. */
#ifndef ENGINE_CODE_VERSION_H
#define ENGINE_CODE_VERSION_H
#include "querier/engine/label_sets.h"

struct code_version {
    struct labels labels; /* those of code_version_labels that the series has */
};

struct label_names code_version_labels(void);

static inline bool code_version_is_known(const struct code_version *version) {
    return version->labels.len > 0;
}

/* For a build_id_rewriter, whose `arg` is the version. A build ID that is such JSON already stays
 * as it is: blocks of format 1 have those, and so do profiles that a querier gave. */
void code_version_write_build_id(const void *version, struct str build_id, struct buf *out);
#endif
