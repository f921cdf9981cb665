/* Repairs for files that an old or faulty tool wrote, which the readers apply. Each says whose
 * files need it, and leaves every other file as it is. ingest/quirks.h has the repairs that depend
 * on what a request says of its sender. Any thread. */
#ifndef FORMAT_QUIRKS_H
#define FORMAT_QUIRKS_H
#include "pkg/format/pprof/reader.h"

/* Pyroscope's old .NET agents spell the sample types of a pprof with a `-`, which a profile type
 * cannot hold. Gives the name with a `_` if it is one of theirs, and otherwise `name`. */
struct str quirks_dotnet_type_name(struct str name);

/* The same agents give no function an ID. Each function belongs to the location in the same
 * position, whose line refers to it by that location's ID. The first tells such a pprof; the second
 * gives the ID of its function at `position`. */
bool quirks_dotnet_lacks_function_ids(const struct pprof_reader *reader);
uint64_t quirks_dotnet_function_id(const struct pprof_reader *reader, size_t position);

/* The next two may replace *text by a repaired copy, which then lies in the empty `store`. */

/* GHC 9.0 does not escape the quotes within the strings of its JSON report. */
bool quirks_ghc_escape_quotes(struct str *text, struct buf *store, struct status *st);

/* A GHC text report that was copied from a web page has no-break spaces for its padding. */
bool quirks_ghc_plain_spaces(struct str *text, struct buf *store, struct status *st);
#endif
