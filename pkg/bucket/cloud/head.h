/* The URL and the headers of a try, as they are put together. Running out of memory sticks. */
#ifndef BUCKET_CLOUD_HEAD_H
#define BUCKET_CLOUD_HEAD_H
#include "pkg/bucket/cloud/request.h"

struct cloud_head { /* {0} is empty */
    struct buf url;
    struct curl_slist *lines;
    bool failed;
};

/* A line "name: value", with the name in lower case. */
void cloud_head_add(struct cloud_head *head, const char *fmt, ...)
    __attribute__((format(printf, 2, 3)));

void cloud_head_add_md5(struct cloud_head *head, struct str body);
void cloud_head_add_etag_conditions(struct cloud_head *head, const struct cloud_request *request);

/* Appends to the URL, encoded but for its slashes. */
void cloud_head_add_path(struct cloud_head *head, const char *path);

/* Appends NAME=VALUE to a query, unless the value is empty. */
void cloud_add_parameter(struct buf *query, const char *name, struct str value);

struct str cloud_head_value(const struct cloud_head *head, const char *name); /* or "" */

struct cloud_target {
    struct str host; /* with its port, unless that is the scheme's own */
    struct str path, query;
};
struct cloud_target cloud_head_target(const struct cloud_head *head);

void cloud_head_release(struct cloud_head *head);
#endif
