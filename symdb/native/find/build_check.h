/* Whether a program is the build that was profiled, for mappings that have no build ID.
 *
 * Such a mapping is matched by its file's name, and another build of that name would give wrong
 * names. Two things in a profile can show that: the mapping is not where the program has its code,
 * or the return addresses do not follow calls in that code. Any thread. */
#ifndef NATIVE_FIND_BUILD_CHECK_H
#define NATIVE_FIND_BUILD_CHECK_H
#include "symdb/native/find/folders.h"
#include "symdb/symdb.h"

struct call_site {
    uint32_t mapping;
    uint64_t address;
};

struct call_sites {           /* {0} is empty */
    VEC_OF(struct call_site); /* by mapping, and then by address */
};

/* Lists the unnamed frames of `db` that must be at a call. */
bool build_check_list_calls(const struct symdb *db, struct call_sites *out, struct status *st);

/* Another build is STATUS_FAILED_PRECONDITION, and a program that cannot be read as it was found is
 * STATUS_UNAVAILABLE. Both name the program's path. */
bool build_check(const struct found_file *program, const struct symdb *db, uint32_t mapping,
                 const struct call_sites *calls, struct status *st);

/* Gives the mappings that have no build ID those of the programs of their names. It fails if any of
 * those is in doubt. */
bool build_check_add_ids(struct folders *folders, struct profile *profile, struct status *st);
#endif
