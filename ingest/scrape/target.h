/* What to scrape, as the user writes it: [TENANT:]NAME[{LABEL=VALUE,...}]=URL. */
#ifndef SCRAPE_TARGET_H
#define SCRAPE_TARGET_H
#include "ingest/routes/name.h"
#include "pkg/rpc/fetch_url.h"

#define TARGET_USUAL_PATH "/debug/pprof"
#define LABEL_INSTANCE "instance"

struct target { /* borrows the text */
    struct str tenant;
    struct app_name name;
    struct fetch_url url; /* http or https; its path is the profiles' folder, with no final slash */
    bool is_dns;          /* each address of the host is an instance */
};

struct targets { /* {0} is empty */
    VEC_OF(struct target);
};

/* Adds those of `text`, which white space parts. A fault is STATUS_INVALID_ARGUMENT, whose message
 * tells the target by its number and quotes nothing. Release `targets` after a failure too. */
bool targets_add(struct targets *targets, struct str text, bool multi_tenant, struct status *st);
void targets_release(struct targets *targets);
#endif
