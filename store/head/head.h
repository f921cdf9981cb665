/* A head: the content of one log, in memory. It only grows.
 *
 * A row is first staged, where nobody sees it. It is then admitted to a numbered group, and is seen
 * once `visible` reaches that number. So nothing is left to fail after the group is written, and
 * the rows of a write that failed simply stay unseen.
 *
 * A copy of a log in an object store holds no samples and no symbols: see head_index.h. */
#ifndef STORE_HEAD_HEAD_H
#define STORE_HEAD_HEAD_H
#include <stdatomic.h>

#include "pkg/bucket/object.h"
#include "pkg/sys/cache.h"
#include "store/encoding/extent.h"
#include "store/encoding/row.h"
#include "store/encoding/series.h"
#include "store/head/head_weight.h"

#define HEAD_STAGED UINT32_MAX

struct head_row {
    struct row row;
    struct hash128 id;
    uint32_t group;    /* from 1, or HEAD_STAGED */
    uint32_t previous; /* the series' row before, plus 1 */
    uint32_t stacks;   /* how many its part had then; all of its own are below that */
};

struct head_mark {
    struct symdb_mark symbols;
    size_t series;
};

/* What the recap that is being filled must repeat of a part. */
struct head_recap {
    struct head_mark mark;
    uint32_t first_row, last_group;
};

/* What one object of a log has of a part. */
struct head_piece {
    uint32_t group, stacks, page;
    struct time_range times;
    struct extent symbols, columns;
};

/* One partition. It lasts as long as its head. */
struct head_part {
    struct str tenant, service;
    uint32_t index;
    struct head_mark written, durable; /* in the log; only whoever commits uses these three */
    struct head_recap recap;

    pthread_rwlock_t lock; /* over the rest; the bytes of columns and strings never move */
    struct symdb *db;
    struct series_index series;
    struct ids last_rows; /* of each series, plus 1 */
    VEC(struct head_row) rows;
    struct hashindex row_index;
    struct time_range times; /* staged rows included */
    struct arena bytes;
    struct head_content content;
    struct head_weight weight; /* under the head's lock */

    /* Of an indexed copy. A row's page is one of `pages`, which only grow. */
    VEC(struct head_piece) pieces; /* those that no recap has replaced */
    VEC(struct extent) pages;
    struct ids page_groups;
};

/* Why part of a log cannot be read, and which times that may concern. */
struct head_damage {
    struct status cause; /* STATUS_OK if there is none */
    struct time_range times;
    uint32_t group;     /* the first that it concerns */
    uint32_t mended_at; /* how many groups the head had when it was whole again, plus 1; or 0 */
};

/* The number of a log's groups, as it is recorded outside the log. */
struct head_count {
    uint32_t groups;
    int64_t as_of;                 /* on the steady clock: when it was last read or written; or 0 */
    struct bucket_version version; /* of the object, for its writer */
};

struct head {
    struct hash128 id;
    int64_t created; /* Unix time */
    bool own;        /* this process writes it; otherwise it is a copy, read from its log */
    atomic_size_t references, size, largest_part;
    atomic_uint visible;
    atomic_bool spoiled;  /* a copy that failed halfway through a group */
    atomic_bool finished; /* an own head that takes no more rows, and can be sealed */
    atomic_bool is_indexed;
    struct cache *cache;
    struct hash128 cache_id; /* owns what is made of its parts, whose order differs among copies */

    /* For whoever reads its log. */
    bool ended;
    uint32_t pace; /* how many groups the last reading found */
    struct head_count count;

    pthread_mutex_t lock; /* over the next four */
    struct head_weight weight;
    struct hashindex part_index;
    VEC(struct head_part *) parts;
    struct head_damage damage;
};

/* With one reference. */
struct head *head_new(struct hash128 id, int64_t created, bool own, struct cache *cache,
                      struct status *st);
struct head *head_retain(struct head *head);
void head_release(struct head *head); /* accepts NULL */

/* Fails with STATUS_DATA_LOSS if rows of those times may be missing. */
bool head_check(struct head *head, struct time_range times, struct status *st);
/* The same for a reader of only the first `visible` groups. Damage that a later group mended still
 * counts for it. */
bool head_check_as_of(struct head *head, uint32_t visible, struct time_range times,
                      struct status *st);
bool head_is_damaged(struct head *head);

/* Notes damage to the next group, in the object `name`. */
void head_note_damage(struct head *head, const char *name, const char *cause,
                      struct time_range times);

/* Follows reading a log to its end: damage that the reading got past is damage no more. */
void head_mend(struct head *head);

/* Whether it is a copy that failed for want of memory, so that a new one must take its place. */
bool head_must_start_afresh(struct head *head);

/* Staged rows count too, also those of a push that failed. */
struct head_weight head_weight_of(struct head *head);
struct head_weight head_weight_of_tenant(struct head *head, struct str tenant);

/* Frees what only staging needs, after which nothing more may be staged. */
void head_trim(struct head *head);

struct head_part *head_part_at(struct head *head, size_t index); /* NULL past the last */
struct head_part *head_find_part(struct head *head, struct str tenant, struct str service);

/* With the part's lock held: whether it has that row in a group up to `visible`. */
bool head_has_row(const struct head_part *part, uint32_t series, int64_t time,
                  const struct hash128 *id, uint32_t visible);

/* The same for a copy, in which no row is twice. NULL if it has none. */
struct head_row *head_find_row(const struct head_part *part, uint32_t series, int64_t time,
                               const struct hash128 *id);

/* Rows that were staged together. */
struct head_run {
    struct head_part *part;
    uint32_t first, count;
};

struct head_runs {
    VEC_OF(struct head_run);
};

/* Adds the profile's symbols and series, and appends its rows to `runs`. */
bool head_stage(struct head *head, struct str tenant, const struct store_profile *profile,
                struct head_runs *runs, struct status *st);

/* The same for a copy. Its rows are packed without the part's lock, so that threads share that. */
bool head_stage_copy(struct head *head, struct str tenant, const struct store_copy *copy,
                     struct head_runs *runs, struct status *st);

/* The rest is for one thread at a time. Admitting passes over retries, and returns how many there
 * were. */
size_t head_admit(const struct head_run *run, uint32_t group);

/* Appends the payload of a plain group, with all that a copy needs of the admitted runs, and widens
 * `times`. */
void head_encode(const struct head_runs *runs, struct buf *payload, struct time_range *times);

/* Follows head_admit, with whether the group was written. */
void head_settle(const struct head_run *run, bool written);

/* Adds the next group to a copy, from its payload. Bad bytes are STATUS_DATA_LOSS. After a failure
 * the earlier groups still stand, but no more may be added. */
bool head_replay(struct head *head, struct str payload, struct status *st);

/* For the code in store/head only. head_lock_part finds or makes a part, and locks it for writing.
 * head_add_row copies the row's bytes, unless they are in a page; `spans` is how many of its
 * samples have a span. */
struct head_part *head_lock_part(struct head *head, struct str tenant, struct str service,
                                 struct status *st);
bool head_add_row(struct head_part *part, struct head_row row, size_t spans, struct status *st);
void head_unlock_part(struct head *head, struct head_part *part);
#endif
