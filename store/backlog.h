/* The heads that this process has yet to seal, and whose pushes may add to them. Any thread.
 *
 * Together they must leave the memory that sealing the heaviest of them takes. The less of the
 * rest is free, the less a tenant may already have in them: so those who filled them wait, and
 * there is still room for one who did not. */
#ifndef STORE_BACKLOG_H
#define STORE_BACKLOG_H
#include "store/catalog/catalog.h"

struct backlog {
    struct catalog *catalog;
    size_t head_size, largest_head; /* as in struct writer_options */
};

/* What a push would add. */
struct backlog_entry {
    struct str tenant;
    struct head_weight weight;
    bool has_own_head; /* otherwise it goes into the open one */
};

/* The head that takes pushes, if there is one, and what pushes are on their way into heads. */
struct backlog_front {
    struct head *open;
    struct head_weight coming; /* into the open head */
    size_t entering;           /* the size of heads that are let in, but not yet listed */
};

enum backlog_verdict {
    BACKLOG_ADMITS,
    BACKLOG_BEHIND, /* its tenant must wait until closed heads are sealed */
    BACKLOG_FULL,   /* the same, but what it lacks is memory, of which the open head has some */
};

enum backlog_verdict backlog_judge(const struct backlog *backlog, struct backlog_front front,
                                   const struct backlog_entry *entry);

/* The memory that such a head needs, with that of sealing it. */
size_t backlog_need(const struct backlog *backlog, struct head_weight weight);

/* Whether any head waits to be sealed, the open one aside. */
bool backlog_has_closed(const struct backlog *backlog, const struct head *open);

/* The most memory that sealing a head takes, of those whose last push has returned. */
size_t backlog_work(const struct backlog *backlog);
#endif
