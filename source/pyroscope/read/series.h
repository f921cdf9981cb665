/* The series of a dataset, through the cache. */
#ifndef PYROSCOPE_READ_SERIES_H
#define PYROSCOPE_READ_SERIES_H
#include "pkg/model/selector.h"
#include "source/pyroscope/format/index.h"
#include "source/pyroscope/read/kept.h"

/* A series goes by its place in `index`. */
struct dataset_series {
    struct index index;
    struct hash128 *keys;      /* of each one's labels */
    struct hashindex by_key;   /* of those that share a key, only the first */
    struct served *by_service; /* NULL in v2, where a dataset has one */
    bool is_uneven;            /* some have more labels than others */
};

const struct dataset_series *dataset_series(const struct dataset *dataset, struct cache_pin **pin,
                                            struct status *st);

bool dataset_series_find(const struct dataset_series *series, const struct hash128 *key,
                         uint32_t *place);

/* Replaces `out` by the places of those that match, ascending. Unless `service` is NULL, they are
 * of that service, and the others cost nothing. */
bool dataset_series_match(const struct dataset_series *series, const struct selector *selector,
                          const struct str *service, struct ids *out, struct status *st);

/* Whether a block of v1 has any series of that service. */
bool dataset_series_serve(const struct dataset_series *series, struct str service);

/* The place of the first series whose number is not below that one. */
size_t index_seek(const struct index *index, uint32_t number);

/* The index in which its object lists the series of all of the tenant's datasets, if reading that
 * is worth it. A series' number there is its dataset's position. */
const struct trailer_index *dataset_tenant_index(const struct dataset *dataset);
const struct dataset_series *dataset_tenant_series(const struct dataset *dataset,
                                                   const struct trailer_index *index,
                                                   struct cache_pin **pin, struct status *st);
bool dataset_keeps_tenant_series(const struct dataset *dataset, const struct trailer_index *index);

/* A digest of the labels. It leaves out `__otel__`, which storage v2 keeps and v1 does not, and
 * with `visible` the labels that only tell instances apart. */
bool labels_key(struct labels labels, bool visible, struct buf *scratch, struct hash128 *out,
                struct status *st);

/* Tests the series of one index. Set the selector, and release it either way. */
struct series_filter {
    const struct selector *selector;
    VEC(struct filter_memory) last; /* for each matcher */
};

bool series_filter_test(struct series_filter *filter, struct labels labels, bool *takes,
                        struct status *st);
void series_filter_release(struct series_filter *filter);
#endif
