/* Where the rows of each series lie in a dataset's table, and finding rows by their keys. */
#ifndef PYROSCOPE_READ_LAYOUT_H
#define PYROSCOPE_READ_LAYOUT_H
#include "source/pyroscope/read/series.h"
#include "source/pyroscope/read/table.h"

/* Neighbouring rows of one row group, series and partition. They ascend by time. */
struct strip {
    uint64_t partition;
    uint32_t series, group, first, end;
    uint32_t earlier; /* the last strip before it whose series has the same key, plus 1 */
};

struct layout {
    VEC_OF(struct strip); /* in the table's order */
    uint32_t *last;       /* for the first series of each key, its last strip plus 1 */
    uint64_t rows;
};

/* A dataset whose three parts are pinned, with the times of the row group that was last used. One
 * thread at a time, but for those three. {0} may be closed. */
struct opened {
    const struct dataset *dataset;
    const struct dataset_series *series;
    const struct table *table;
    const struct layout *layout;

    const int64_t *times;
    uint32_t group;
    struct cache_pin *pins[4];
};

bool dataset_open_series(const struct dataset *dataset, struct opened *out, struct status *st);
bool dataset_open_rows(struct opened *opened, struct status *st); /* the other two */
void dataset_close(struct opened *opened);

static inline bool dataset_open(const struct dataset *dataset, struct opened *out,
                                struct status *st) {
    return dataset_open_series(dataset, out, st) && dataset_open_rows(out, st);
}

static inline struct row_group opened_group(const struct opened *opened, uint32_t number) {
    return (struct row_group){opened->dataset, opened->table, number};
}

/* Replaces `out` by the places of those series' strips, ascending. It opens the rows. */
bool opened_strips(struct opened *opened, const struct ids *series, struct ids *out,
                   struct status *st);

/* The time of each row of the group. They last until the times of another group are asked for. */
const int64_t *opened_times(struct opened *opened, uint32_t group, struct status *st);

/* The place of the first of the ascending times that is not before `time`. */
size_t times_seek(const int64_t *times, size_t count, int64_t time);

/* Rows of one series that are looked for. */
struct sought {
    const struct hash128 *key;
    const int64_t *times;      /* ascending */
    const struct hash128 *ids; /* that they must have too, unless this is NULL */
    size_t count;
    bool *found;               /* set for those that are, and otherwise left alone */
    struct hash128 *their_ids; /* likewise, unless this is NULL */
};

bool opened_find(struct opened *opened, struct sought sought, struct status *st);

/* The same among the strips from `link` back, which is a strip's `earlier`. */
bool opened_find_from(struct opened *opened, uint32_t link, struct sought sought,
                      struct status *st);
#endif
