/* What the text heap profiles of Go, tcmalloc and jemalloc share. */
#ifndef FORMAT_COMMON_HEAP_H
#define FORMAT_COMMON_HEAP_H
#include "pkg/format/format.h"

/* In the order of Go's sample types. */
enum { HEAP_ALLOC_OBJECTS, HEAP_ALLOC_SPACE, HEAP_INUSE_OBJECTS, HEAP_INUSE_SPACE, HEAP_COLUMNS };

struct heap_counts {
    uint64_t at[HEAP_COLUMNS];
};

/* Takes "3: 3072 [5: 5120]" off `s`: objects and bytes in use, and then those ever allocated. */
bool heap_take_counts(struct str *s, struct heap_counts *out);

/* "heap profile: 3: 3072 [5: 5120] @ heap_v2/524288" */
struct heap_header {
    struct heap_counts total;
    struct str kind; /* borrows the line */
    uint64_t rate;   /* the mean bytes from one sample to the next; 0 if it states none */
};
bool heap_parse_header(struct str line, struct heap_header *out);

/* A new profile in `out`, with the sample types from column `first` on. */
struct profile *heap_begin(struct format_result *out, size_t first, uint64_t rate,
                           struct status *st);

/* Estimates all the allocations from those that were sampled. */
void heap_estimate(const struct heap_counts *sampled, uint64_t rate, double out[HEAP_COLUMNS]);

/* The same, cut to whole numbers as Go and pprof cut them. */
bool heap_estimate_whole(const struct heap_counts *sampled, uint64_t rate,
                         int64_t out[HEAP_COLUMNS], struct status *st);
#endif
