/* A tenant's settings: texts that clients keep here, by name. Any thread; every call blocks. */
#ifndef TENANT_SETTINGS_H
#define TENANT_SETTINGS_H
#include "tenant/document.h"

struct setting {
    struct str name, value; /* when read, each has a NUL after it */
    int64_t modified;       /* Unix milliseconds */
};

struct settings { /* by name */
    struct setting *at;
    size_t len;
};

bool settings_get(struct bucket *bucket, struct str tenant, struct arena *arena,
                  struct settings *out, struct status *st);

/* Replaces the one of that name, unless that is newer: STATUS_ALREADY_EXISTS. A time of 0 is set to
 * now, or to the stored one's if a clock was ahead. */
bool settings_set(struct bucket *bucket, struct str tenant, struct setting *setting,
                  struct arena *arena, struct status *st);

/* Absent is fine. */
bool settings_delete(struct bucket *bucket, struct str tenant, struct str name, struct arena *arena,
                     struct status *st);
#endif
