/* --remote-write-url and the flags that go with it. */
#ifndef SERVE_RULES_H
#define SERVE_RULES_H
#include "pkg/rpc/remote_write.h"
#include "pkg/sys/flags.h"
#include "querier/analysis/rules/ruler.h"

struct rules_settings {
    const char *token, *token_file, *password, *password_file;
    struct remote_write_options receiver; /* the check gives it its secret */
    struct rules_options options;         /* only its numbers */
};

extern const struct flag rules_flags[];

/* For the `check` of a server that answers queries. */
bool rules_check(struct rules_settings *settings, struct status *st);

struct serve_rules { /* {0} evaluates nothing */
    struct remote_write *receiver;
    struct ruler *ruler;
};

/* Does nothing without a URL. Close it after a failure too. */
bool serve_rules_open(struct serve_rules *self, const struct rules_settings *settings,
                      bool multi_tenant, const struct querier *querier, struct bucket *bucket,
                      struct status *st);
void serve_rules_close(struct serve_rules *self); /* leaves it {0} */
#endif
