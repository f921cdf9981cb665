/* What an import is given, and what it reports in the end. */
#ifndef IMPORT_TERMS_H
#define IMPORT_TERMS_H
#include "pkg/base/wide.h"
#include "source/source.h"
#include "store/store.h"

struct import_options {        /* everything is borrowed */
    struct source *from;       /* of pyroscope.h */
    const struct str *tenants; /* with none, all */
    size_t tenant_count;
    const struct selector *selector;
    struct time_range times;
    unsigned threads; /* at most; a low memory limit allows fewer */

    /* These two are called on any thread, but one at a time, as are the reports of progress. */
    void (*note)(void *arg, const char *text); /* once for each thing that is passed over */
    const struct progress *(*begin)(void *arg, const char *title);
    void *arg;
};

/* What both sides have of the rows that were selected. */
struct import_totals {
    uint64_t rows;
    uint64_t expired;  /* of those, the ones that the store's retention does not keep */
    uint64_t trashed;  /* of those again, the ones that it has taken already */
    uint64_t missing;  /* the store lacks them otherwise */
    uint64_t altered;  /* it has them under their IDs, but with other values */
    uint64_t rivalled; /* it has rows of their series and time from elsewhere, with other values */
    wide total, stored_total;
};

struct import_line {
    struct str tenant, type;
    struct import_totals totals;
};

struct import_outcome { /* it lasts as long as the import */
    uint64_t written;   /* rows, in this run */
    size_t faults;      /* how many things that could not be read or stored were noted */
    const struct import_line *lines; /* by tenant and profile type */
    size_t line_count;
    struct import_totals all;
};
#endif
