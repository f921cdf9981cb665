/* --scrape and the flags that go with it. */
#ifndef SERVE_SCRAPE_H
#define SERVE_SCRAPE_H
#include "ingest/scrape/scrape.h"
#include "pkg/sys/flags.h"

struct scrape_settings {
    struct flag_list targets;
    const char *profiles;
    struct scrape_options options; /* without its ingester and its bucket */
};

extern const struct flag scrape_flags[];

/* For a command's `check`. */
bool scrape_check(struct scrape_settings *settings, bool multi_tenant, struct status *st);

struct serve_scrape { /* {0} scrapes nothing */
    struct targets targets;
    struct scraper *scraper;
};

/* Does nothing if there are no targets. Close it after a failure too. */
bool serve_scrape_open(struct serve_scrape *self, const struct scrape_settings *settings,
                       bool multi_tenant, const struct ingester *ingester, struct bucket *bucket,
                       struct status *st);
void serve_scrape_close(struct serve_scrape *self);
#endif
