/* A whole source in memory, which knows nothing of the store. It has two slices with the same
 * symbols, `main;work` and `main;idle`, and gives any tenant the profiles that it is made with. */
#ifndef TEST_SUPPORT_TOY_SOURCE_H
#define TEST_SUPPORT_TOY_SOURCE_H
#include "source/source.h"

#define TOY_TYPE "cpu:cpu:nanoseconds::"

struct toy_profile {
    unsigned slice;
    const char *pod, *git_ref; /* the second may be NULL */
    int64_t second;
    int64_t work, idle;
};

struct toy_source {
    struct source source;
    const struct toy_profile *profiles; /* ends with one that has no pod */
    unsigned stale_sums;                /* so many sums fail with STATUS_STALE */
    int64_t generation_step;            /* what each snapshot adds to the generation */

    struct symdb *db;
    uint32_t stacks[2];
    struct snapshot snapshot;
    struct toy_slice {
        struct slice slice;
        struct toy_source *toy;
    } slices[2];
};

/* Its one mapping has that build ID. Release it with symdb_free(toy->db). */
void toy_source_init(struct toy_source *toy, const struct toy_profile *profiles,
                     const char *build_id);
#endif
