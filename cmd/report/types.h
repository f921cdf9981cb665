/* Choosing a sample type by what the user wrote after --type. */
#ifndef REPORT_TYPES_H
#define REPORT_TYPES_H
#include "pkg/base/buf.h"
#include "pkg/base/vec.h"

/* The parts of a profile type ID; borrowed. */
struct type {
    struct str name, sample_type, unit, period_type, period_unit;
};

enum { TYPES_MOST = 4096 };

struct types { /* {0} is empty */
    VEC_OF(struct type);
};

/* False if it has fewer than five parts. */
bool type_parse(struct str id, struct type *out);
void type_write(const struct type *type, struct buf *out);
bool type_equal(const struct type *a, const struct type *b);

const struct type *types_find(const struct types *types, const struct type *type); /* or NULL */

/* Adds nothing if it is there already. */
bool types_add(struct types *types, struct type type, struct status *st);

/* The one that `word` names: as a sample type, as NAME:SAMPLE_TYPE, or by its whole ID. Punctuation
 * in a sample type may be written as it was recorded or as `_`. If none or several fit, or `word`
 * is empty, the error lists what can be chosen. */
const struct type *types_choose(const struct types *types, struct str word, struct status *st);
#endif
