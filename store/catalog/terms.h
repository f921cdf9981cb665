/* The retention that --limits-file gives tenants. It is in the manifest, so a process without the
 * file follows it too. */
#ifndef STORE_CATALOG_TERMS_H
#define STORE_CATALOG_TERMS_H
#include "pkg/base/cursor.h"
#include "store/catalog/aside.h"
#include "store/catalog/policy.h"
#include "tenant/limits.h"

struct term {
    struct str tenant; /* empty for the defaults */
    int64_t age, size; /* as in a policy; one below 0 is inherited */
};

struct term_list {
    VEC_OF(struct term); /* by tenant */
};

enum { TERMS_FILES = 32 };

struct terms { /* {0} gives no tenant any */
    struct term_list now;
    struct term_list former;     /* before they were last cut */
    int64_t cut_at;              /* Unix time, or 0 */
    uint64_t files[TERMS_FILES]; /* the checksums of the latest limits files, newest first */
    size_t file_count;
};

/* Bytes that do not begin as terms do are none. The tenants borrow `bytes`. Release the terms
 * either way. */
bool terms_decode(struct str bytes, struct terms *terms, struct status *st);
void terms_release(struct terms *terms);

/* What the tenant keeps. It inherits the store's age, but not its size, which is a limit on all
 * tenants together. */
struct policy terms_policy(const struct terms *terms, struct policy store, struct str tenant);

/* Whether the tenant's age comes from the terms, and not from the store's policy. */
bool terms_set_age(const struct terms *terms, struct str tenant);

/* The oldest time that is kept for any tenant, by the terms or by `limits`, which may be NULL. */
int64_t terms_earliest_horizon(const struct terms *terms, struct policy store,
                               const struct limits *limits);

/* What the terms are to be made from. */
struct terms_basis {
    const struct terms *terms;
    const struct asides *asides;
    struct policy store;
};

struct terms_wish {
    struct limits *limits; /* NULL for none */
    bool is_edit;          /* the file changed while this process watched it */
};

/* These encode the next terms in `out`, and leave that empty if nothing changes.
 *
 * A file cuts a tenant's retention only by saying so, as one that is silent may be cut off or old.
 * A file that the store has had before cuts nothing, unless it is an edit back to an earlier one.
 */
bool terms_grant(struct terms_basis from, struct terms_wish wish, struct buf *out,
                 struct status *st);

/* Undoes the last cuts, if the trash has blocks that went for them. */
bool terms_restore(struct terms_basis from, struct buf *out, struct status *st);

/* Logs what is kept longer than the limits say. */
void terms_tell_of_excess(const struct terms *terms, struct policy store,
                          const struct limits *limits);

/* Logs the terms that keep less than `age`, for a process that asks for it and has no limits. */
void terms_tell_of_shortfall(const struct terms *terms, int64_t age);
#endif
