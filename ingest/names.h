/* The parts of a profile type: its name, and the spelling of its sample types. Any thread. */
#ifndef INGEST_NAMES_H
#define INGEST_NAMES_H
#include "pkg/format/format.h"
#include "pkg/model/labels.h"

/* The `__name__` of a profile that came with none: the one that its format prescribes, else for
 * pprof and its like one by its sample types, else the format's name. Borrows from `profile` and
 * `format`. */
struct str ingest_default_name(const struct format *format, const struct profile *profile);

/* The same for a pprof. `display_names` maps sample types to the names that are looked at in their
 * place; NULL gives the usual ones, and tells Go's block profile from its mutex profile by the
 * stacks. Borrows from both arguments. */
struct str ingest_pprof_name(const struct profile *profile, const struct labels *display_names);

/* Makes the profile's name and types fit into a profile type, as ingest_write does: `_` stands for
 * each `:`, and for each `-` in the name of a sample type. In a format other than those it stands
 * for all but letters and digits in a sample type and its unit. */
bool ingest_spell_types(const struct format *format, struct profile *profile, struct status *st);
#endif
