/* A new profile made of parts of a merged one: symbols are copied as they come into use, equal
 * locations become one, and equal stacks are summed. */
#ifndef GRAPH_EXCERPT_H
#define GRAPH_EXCERPT_H
#include "pkg/model/profile.h"

struct excerpt {
    const struct profile *source;
    struct profile *profile; /* the caller may take it, and leave NULL */

    uint32_t *mappings, *functions, *locations; /* new index + 1 by old index, or 0 */
    struct strtab location_keys;
    struct buf key;
    struct hashindex stack_index;
};

/* Copies the type, period and times. Release it after a failure too. */
bool excerpt_init(struct excerpt *excerpt, const struct profile *source, struct status *st);
void excerpt_release(struct excerpt *excerpt);

enum excerpt_form {
    EXCERPT_EXACT,
    EXCERPT_ANY_LINE, /* without the number of its innermost line, or the address that implies it */
};

/* The new index of one of the source's locations. */
bool excerpt_location(struct excerpt *excerpt, uint32_t location, enum excerpt_form form,
                      uint32_t *index, struct status *st);

/* The index of a location that has only a name. */
bool excerpt_named_location(struct excerpt *excerpt, struct str name, uint32_t *index,
                            struct status *st);

/* `stack` has new indexes, leaf first. */
bool excerpt_add(struct excerpt *excerpt, const struct ids *stack, int64_t value,
                 struct status *st);
#endif
