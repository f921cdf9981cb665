/* Fetches profiles from Go's /debug/pprof, and stores them. docs/scraping.md tells users of it. */
#ifndef SCRAPE_SCRAPE_H
#define SCRAPE_SCRAPE_H
#include "ingest/scrape/options.h"
#include "ingest/scrape/target.h"

struct scraper;

/* It copies the options, borrows the targets, and works on threads of its own. No fault of a target
 * is a failure: those go to the log and the metrics. */
struct scraper *scraper_start(const struct scrape_options *options, const struct targets *targets,
                              struct status *st);

/* Ends the requests under way and frees the leases, without waiting. Both accept NULL. */
void scraper_stop(struct scraper *scraper);
void scraper_free(struct scraper *scraper); /* stops it, and waits */
#endif
