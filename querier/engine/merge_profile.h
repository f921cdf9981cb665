/* The sum of a selection by location, for pprof. */
#ifndef ENGINE_MERGE_PROFILE_H
#define ENGINE_MERGE_PROFILE_H
#include "querier/engine/read.h"

/* One sample for each distinct stack, in a canonical order, with only the symbols in use. It has
 * one type, whose strings are empty, and no labels and no time. Build IDs are as code_version.h
 * says. */
struct profile *merge_profile(const struct reader *reader, const struct selection *selection,
                              struct status *st);
#endif
