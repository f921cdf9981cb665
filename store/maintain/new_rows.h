/* The rows of a head that no block has, which are those that sealing writes. */
#ifndef STORE_MAINTAIN_NEW_ROWS_H
#define STORE_MAINTAIN_NEW_ROWS_H
#include "store/maintain/rewrite.h"
#include "store/read/head_partition.h"

struct rewrite_sources {
    VEC_OF(struct rewrite_source);
};

struct new_rows {                   /* {0} is empty */
    struct slices slices;           /* by tenant, then service */
    struct rewrite_sources sure;    /* one for each of them, as is the next */
    struct rewrite_sources doubted; /* rows whose times are those of a block that cannot be read */
    struct status doubt;            /* why that cannot; STATUS_OK if no row is doubted */
    struct hash128 digest;          /* changes if the set of rows does */
};

/* A block that is damaged or missing puts rows in doubt. With `is_lenient`, so does one that is
 * unavailable while the manifest is not. Release the rows either way. */
bool new_rows_find(struct head_choice head, bool is_lenient, struct new_rows *out,
                   struct status *st);
void new_rows_release(struct new_rows *rows);
#endif
