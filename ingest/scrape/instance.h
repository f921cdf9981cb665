/* One instance that is being scraped. It has a thread for its rounds, and one that asks for one CPU
 * profile after another, so it never waits for any other instance. */
#ifndef SCRAPE_INSTANCE_H
#define SCRAPE_INSTANCE_H
#include "ingest/scrape/options.h"
#include "ingest/scrape/target.h"
#include "ingest/totals/shelf.h"

struct instance;

/* It borrows all but `address`, which is as in struct endpoint. It begins after `delay`. */
struct instance *instance_start(const struct scrape_options *options, struct shelf *shelf,
                                const struct target *target, const char *address, int64_t delay,
                                struct status *st);

const char *instance_address(const struct instance *instance);

/* Tells it to end, and does not wait. It may be told again. */
void instance_stop(struct instance *instance);

/* Whether instance_free would not have to wait. */
bool instance_has_ended(struct instance *instance);

void instance_free(struct instance *instance); /* stops it, and waits */
#endif
