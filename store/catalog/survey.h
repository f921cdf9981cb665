/* The blocks and logs that are in a bucket, whatever the manifest says. */
#ifndef STORE_CATALOG_SURVEY_H
#define STORE_CATALOG_SURVEY_H
#include "store/catalog/catalog.h"

struct surveyed {
    struct hash128 id;
    bool is_log;
    bool has_data; /* a log may have only an empty file or its count */
    bool has_count;
    int64_t size;            /* of its data */
    struct time_range times; /* at which its objects were written */
};

struct survey {              /* {0} is empty; release it with vec_release */
    VEC_OF(struct surveyed); /* by id */
};

/* An END is no part of its log. Without `with_logs`, logs are known only by their counts. */
bool survey_take(struct bucket *bucket, bool with_logs, struct survey *out, struct status *st);

const struct surveyed *survey_find(const struct survey *survey, const struct hash128 *id);

/* Fails with STATUS_DATA_LOSS if the objects prove that the manifest is an earlier one, put back.
 * Going on would hide the newer data, and in the end delete it. */
bool survey_check_manifest(struct catalog *catalog, bool with_logs, struct status *st);
#endif
