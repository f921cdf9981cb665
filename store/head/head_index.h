/* The form of a group in an object store. An index comes first, with the series and the rows; the
 * samples and the symbols follow it, in pieces. So a copy of such a log holds only the indexes, and
 * a query fetches the pieces that it needs.
 *
 * Every 32nd group is a recap: it repeats the 31 before it, so that whoever reads it can pass them
 * over. A copy that has them already takes the recap's pieces in place of theirs. */
#ifndef STORE_HEAD_HEAD_INDEX_H
#define STORE_HEAD_HEAD_INDEX_H
#include "store/head/head.h"
#include "store/object/fetch.h"

enum { RECAP_GROUPS = 32 };

/* The number of the first recap after that group. */
static inline uint32_t recap_after(uint32_t group) {
    return (group / RECAP_GROUPS + 1) * RECAP_GROUPS;
}

/* Encodes the head's next group, whose runs have been admitted; `as_recap` needs a recap's number.
 * It appends the index to `index` and the pieces to `data`, and widens `times`. After a failure the
 * log can take no more groups. */
bool head_index_write(struct head *head, const struct head_runs *runs, bool as_recap,
                      struct buf *index, struct buf *data, struct time_range *times,
                      struct status *st);

/* An index that is being read. Release it either way. */
struct head_index {
    uint32_t first, group; /* it has the groups from the one to the other */
    struct extent data;    /* all of its pieces, within its object */
    struct buf bytes;
    struct cursor runs;
};

/* `frame` is the stored index of that group, and ends at `end` in its object. Bad bytes are
 * STATUS_DATA_LOSS. */
bool head_index_open(struct head_index *index, struct str frame, uint32_t group, int64_t end,
                     struct status *st);
void head_index_release(struct head_index *index);

/* Adds it to a copy that has all groups before its first, and appends its pieces to `pieces`. After
 * a failure the earlier groups still stand, but no more may be added. */
bool head_index_replay(struct head_index *index, struct head *head, struct pieces *pieces,
                       struct status *st);

/* With the part's lock held: appends the pieces that hold its first `stacks` stacks. */
bool head_index_want_symbols(const struct head *head, const struct head_part *part, uint32_t stacks,
                             struct pieces *out, struct status *st);

/* The same for the samples of those times. */
bool head_index_want_samples(const struct head *head, const struct head_part *part,
                             struct time_range times, struct pieces *out, struct status *st);

/* Fetches and decodes symbols with at least that many stacks. Release them with symdb_free. */
struct symdb *head_index_symbols(struct fetcher fetcher, const struct head *head,
                                 struct head_part *part, uint32_t stacks, struct status *st);
#endif
