/* Changing what a store keeps. Every such change is prepared here.
 *
 * There are two settings: the store's policy, from flags, and the tenants' terms, from the limits
 * file. A process is given each as a wish, which the catalog holds until it is granted. Both are
 * granted in one commit, as either alone may keep less than they do together.
 *
 * A grant that keeps less is a cut. The manifest remembers what was kept before, so that the cut
 * can be undone while the trash has blocks that went for it. The two settings have a record each,
 * since their rules differ:
 *
 *                        policy (manifest.h)          terms (terms.h)
 *   may cut              always                       only a new file, and where it says so
 *   holds                in this process at once      once it is committed
 *   a smaller size       deletes, and is not undone   goes through the trash, and is undone
 *   the record           one age and its horizon      all former terms, and the time of the cut */
#ifndef STORE_CATALOG_GRANT_H
#define STORE_CATALOG_GRANT_H
#include "store/catalog/catalog.h"

/* The retention that a change will leave in the manifest. The change points into it, so it must
 * not be moved. */
struct grant {
    struct policy policy;
    const struct terms *terms; /* `decoded`, or the manifest's */

    /* Private. */
    struct terms_wish wish;
    struct buf encoded;
    struct terms decoded;
};

/* Adds to the change what the catalog's wishes have and the manifest lacks. End the grant either
 * way; `is_committed` says that the manifest now has it. */
bool grant_begin(struct grant *grant, struct catalog *catalog, const struct manifest *manifest,
                 struct change *change, struct status *st);
void grant_end(struct grant *grant, struct catalog *catalog, const struct change *change,
               bool is_committed);

/* Commits the wishes, and nothing else. */
bool grant_commit(struct catalog *catalog, struct status *st);

/* Refuses a wish for a size that would delete nearly all of the store at once. */
bool grant_check(struct catalog *catalog, struct status *st);

/* Commits `wish`, and undoes the cuts whose blocks are in the trash; an age in `wish` takes the
 * place of the store's former one. Gives the new policy, and whether terms were restored. */
bool grant_undo_cuts(struct catalog *catalog, const struct policy_wish *wish, struct policy *policy,
                     bool *has_restored_terms, struct status *st);
#endif
