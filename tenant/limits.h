/* What one version of --limits-file says. It never changes, so any thread may read it.
 * docs/limits.md has the file's form. */
#ifndef TENANT_LIMITS_H
#define TENANT_LIMITS_H
#include <stdatomic.h>

#include "pkg/base/buf.h"
#include "tenant/label_rules.h"

/* The store remembers retention, so it must tell a file that is silent from one that asks for the
 * default. */
enum { LIMIT_UNSAID = -1, LIMIT_DEFAULT = -2 };

struct tenant_limits {                 /* 0 is no limit */
    struct str tenant;                 /* empty for the defaults */
    int64_t retention, retention_size; /* as its own section has them, or one of the above */

    /* These have the defaults filled in. */
    int64_t stored_bytes;
    int64_t ingest_rate, ingest_burst; /* bytes a second, and bytes; see limits_burst */
    int64_t series;
    int64_t query_memory, query_threads;
    struct label_rules rules;
};

struct limits {
    struct tenant_limits *at; /* the defaults, and then the overrides by tenant */
    size_t len;
    uint64_t checksum; /* of the text */

    struct arena arena; /* private, as is the next */
    atomic_size_t references;
};

/* A fault is STATUS_INVALID_ARGUMENT, and names its line. So is text that says nothing at all. */
struct limits *limits_read(struct str text, struct status *st);

struct limits *limits_retain(struct limits *limits);
void limits_release(struct limits *limits); /* accepts NULL */

const struct tenant_limits *limits_of(const struct limits *limits, struct str tenant);

int64_t limits_burst(const struct tenant_limits *limits);

/* Appends a line for people on each section. */
void limits_describe(const struct limits *limits, struct buf *out);
#endif
