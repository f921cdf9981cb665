/* Choosing a sample type by what a user wrote. */
#ifndef FORMAT_TYPES_H
#define FORMAT_TYPES_H
#include "pkg/base/buf.h"
#include "pkg/model/profile_type.h"

enum { TYPES_MOST = 4096 };

struct types { /* {0} is empty */
    VEC_OF(struct profile_type);
};

/* Adds nothing if it is there already. */
bool types_add(struct types *types, struct profile_type type, struct status *st);

/* Whether `word` names it: as a sample type, as NAME:SAMPLE_TYPE, or by its whole ID. Punctuation
 * in a sample type may be written as it was recorded or as `_`. */
bool type_is_named_by(const struct profile_type *type, struct str word);

/* The shortest word that names it alone among them. */
void types_write_name(const struct types *types, const struct profile_type *type, struct buf *out);

/* The one that `word` names. If none or several fit, or `word` is empty, the error lists what
 * `field` can be. */
const struct profile_type *types_choose(const struct types *types, struct str word,
                                        const char *field, struct status *st);

/* `like` itself, or else the one with its sample type: names differ, as between two formats. */
const struct profile_type *types_choose_like(const struct types *types,
                                             const struct profile_type *like, struct status *st);

/* What a source is to measure: what `word` names, else one like `like`, else its own default. */
struct type_wish {
    struct str word;
    const struct profile_type *like;
};
#endif
