/* Choosing a sample type by what the user wrote after --type. */
#ifndef REPORT_TYPES_H
#define REPORT_TYPES_H
#include "pkg/model/profile_type.h"

enum { TYPES_MOST = 4096 };

struct types { /* {0} is empty */
    VEC_OF(struct profile_type);
};

const struct profile_type *types_find(const struct types *types,
                                      const struct profile_type *type); /* or NULL */

/* Adds nothing if it is there already. */
bool types_add(struct types *types, struct profile_type type, struct status *st);

/* The one that `word` names: as a sample type, as NAME:SAMPLE_TYPE, or by its whole ID. Punctuation
 * in a sample type may be written as it was recorded or as `_`. If none or several fit, or `word`
 * is empty, the error lists what can be chosen. */
const struct profile_type *types_choose(const struct types *types, struct str word,
                                        struct status *st);
#endif
