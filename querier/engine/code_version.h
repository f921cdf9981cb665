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
#include "symdb/stack_copy.h"

struct label_names code_version_labels(void);

/* `version` has those of the labels that a series has, and is borrowed. A build ID that is such
 * JSON already stays as it is: blocks of format 1 have those, and so do profiles that a querier
 * gave. */
struct build_id_rewriter code_version_rewriter(const struct labels *version);
#endif
