/* The last totals of each process that has lately sent one kind of profile under one set of labels.
 * Such processes may follow one another, or run side by side. One thread at a time. */
#ifndef TOTALS_HISTORY_H
#define TOTALS_HISTORY_H
#include "ingest/totals/totals.h"
#include "pkg/base/cursor.h"

enum { HISTORY_MOST = 16 };

struct reading {
    struct totals totals;
    int64_t time;
    uint64_t mark; /* differs from one process to the next; 0 if it is not known */
};

struct history {                     /* {0} is empty */
    struct reading at[HISTORY_MOST]; /* the last that was added comes first */
    size_t len;
};

/* The reading that `now` continues, or NULL. Of several, the first that has counted anything. */
const struct reading *history_find_earlier(const struct history *history,
                                           const struct reading *now);

/* Whether a reading of the same time or a later one continues `now`. */
bool history_has_later(const struct history *history, const struct reading *now);

/* Takes over the totals of `now`. It replaces `earlier`; for NULL, the last one if there is no
 * room.
 */
void history_add(struct history *history, struct reading *now, const struct reading *earlier);

/* Forgets those before `time`, but for the first. */
void history_expire(struct history *history, int64_t time);

void history_write(const struct history *history, struct buf *out);

/* Damage is STATUS_DATA_LOSS. Release `out` after a failure too. */
bool history_read(struct cursor *c, struct history *out, struct status *st);

void history_release(struct history *history);
#endif
