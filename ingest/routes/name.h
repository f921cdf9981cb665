/* The `name` of /ingest: `app` or `app{key=value,key=value}`, with no quoting. */
#ifndef INGEST_ROUTES_NAME_H
#define INGEST_ROUTES_NAME_H
#include "pkg/base/vec.h"
#include "pkg/model/labels.h"

#define APP_NAME_PUNCTUATION "_.-/" /* what `app` may hold beside letters and digits */

struct app_name { /* {0} is empty; it borrows the text */
    struct str app;
    VEC(struct label) labels; /* each name once, and none that starts with "__" */
};

/* Release `out` after a failure too; its `app` is set even then. */
bool app_name_parse(struct str text, struct app_name *out, struct status *st);
void app_name_release(struct app_name *name);
#endif
