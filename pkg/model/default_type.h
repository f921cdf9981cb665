/* The sample type that is shown when none is asked for. */
#ifndef MODEL_DEFAULT_TYPE_H
#define MODEL_DEFAULT_TYPE_H
#include "pkg/model/profile.h"

/* Its index: the type that the profile names, else the last that has a value, else the last.
 * The profile has at least one. */
size_t default_type_of(const struct profile *profile);
#endif
