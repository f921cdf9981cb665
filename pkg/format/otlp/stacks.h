/* Copies stacks from the dictionary into one profile, each once, with the symbols that they use. */
#ifndef FORMAT_OTLP_STACKS_H
#define FORMAT_OTLP_STACKS_H
#include "pkg/format/otlp/dictionary.h"

struct otlp_stacks { /* set the first two, which are borrowed, and zero the rest */
    struct otlp_dictionary *dictionary;
    struct profile *profile;

    /* Private. The dictionary's indexes, in the order of their copies. */
    struct numtab stacks, locations, functions;
    struct numtab mappings; /* with whether the copy has functions; the first copy is mapping 1 */
    VEC(struct sample) frames;                /* of each stack */
    VEC(struct otlp_location_source) sources; /* of each location */
};

/* `out` gets the frames, and no labels. */
bool otlp_stacks_copy(struct otlp_stacks *stacks, int32_t index, struct sample *out,
                      struct status *st);
void otlp_stacks_release(struct otlp_stacks *stacks);
#endif
