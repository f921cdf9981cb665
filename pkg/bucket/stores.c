/* The kinds of object store, by the schemes of their URLs. */
#include "pkg/base/mem.h"
#include "pkg/bucket/azure/azure.h"
#include "pkg/bucket/cloud/open.h"
#include "pkg/bucket/gcs/gcs.h"
#include "pkg/bucket/s3/s3.h"

static const struct cloud_kind *kind_of(const char *url) {
    static const struct cloud_kind *const kinds[] = {&s3_kind, &gcs_kind, &azure_kind};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (str_has_prefix(str_from(url), str_from(kinds[i]->scheme)))
            return kinds[i];
    return NULL;
}

bool bucket_is_url(const char *text) {
    return kind_of(text) != NULL;
}

struct bucket *bucket_open_remote(const char *url, const struct bucket_remote_options *options,
                                  struct status *st) {
    const struct cloud_kind *kind = kind_of(url);
    if (kind)
        return cloud_open(kind, url, options, st);
    status_set(st, STATUS_INVALID_ARGUMENT, "expected " BUCKET_URLS);
    return NULL;
}
