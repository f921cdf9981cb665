/* The profiles of Go's /debug/pprof. */
#ifndef SCRAPE_KIND_H
#define SCRAPE_KIND_H
#include "pkg/base/status.h"
#include "pkg/base/str.h"

/* The cumulative ones come first. */
enum scrape_kind { KIND_HEAP, KIND_MUTEX, KIND_BLOCK, KIND_GOROUTINE, KIND_CPU, KIND_COUNT };
enum { KINDS_CUMULATIVE = KIND_GOROUTINE };

struct kind_names {
    const char *word;   /* as users say */
    const char *page;   /* the end of its URL */
    const char *stored; /* the `__name__` that the Go SDK gives it */
};

extern const struct kind_names kind_names[KIND_COUNT];

/* By its word or its page; `allocs` is the heap. */
bool kind_find(struct str name, enum scrape_kind *out);

/* The same by the last part of a path. */
bool kind_of_path(struct str path, enum scrape_kind *out);

/* Reads names with commas between them. */
bool kind_read_list(struct str list, bool wanted[KIND_COUNT], struct status *st);
#endif
