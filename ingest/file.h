/* The profiles of a whole file, as a reader gave them. Any thread. */
#ifndef INGEST_FILE_H
#define INGEST_FILE_H
#include "ingest/ingest.h"
#include "pkg/format/types.h"

/* A file may have no samples because it measured nothing, or because none of them could be read.
 * The second kind must not be stored as a zero, and is STATUS_INVALID_ARGUMENT. */
bool ingest_file_check(const struct format_result *file, struct status *st);

/* Spells the sample types as they will be stored, so that one can be chosen by its name. */
bool ingest_file_spell(struct format_result *file, struct status *st);

/* That of one sample type of one of its profiles, from which it borrows. */
struct profile_type ingest_file_type(const struct format_result *file,
                                     const struct profile *profile, size_t index);

/* Adds those of all its profiles. A file that has none is STATUS_INVALID_ARGUMENT. */
bool ingest_file_types(const struct format_result *file, struct types *types, struct status *st);

/* Adds the IDs of those that have a value above 0, with each profile's default first. */
bool ingest_file_used_types(const struct format_result *file, struct strtab *ids,
                            struct status *st);

/* Whether it has a service of its own, which wins over the one below. */
bool ingest_file_names_service(const struct profile *profile);

struct ingest_file_place {
    struct str tenant, service;
    struct str only_type; /* if not empty, the other sample types are left out */
    struct label label;   /* one more for every series, if it has a name */
};

/* Stores the profiles, with an ingester that is `for_files`. Their IDs follow from `seed`. With
 * NULL they are random, so a file that is stored again counts again. */
bool ingest_file(const struct ingester *ingester, struct ingest_file_place place,
                 const struct hash128 *seed, struct format_result *file,
                 struct ingest_report *report, struct status *st);
#endif
