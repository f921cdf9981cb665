/* What a recording rule asks for. docs/metrics.md says what each part means. */
#ifndef RULES_RULE_H
#define RULES_RULE_H
#include "pkg/model/profile_type.h"
#include "pkg/model/selector.h"

#define RULE_LABEL_ID "profiles_rule_id"
#define RULE_LABEL_TENANT "profiles_tenant"
#define RULE_LABEL_INSTANCE "pyroscope_instance"

enum {
    RULE_MAX_BYTES = 16 << 10, /* of its stored form */
    RULE_MAX_LIST = 64,        /* of its matchers, of group_by and of its external labels */
};

struct rule_texts {
    const struct str *at;
    size_t len;
};

struct rule { /* as its author wrote it; everything is borrowed */
    struct str metric;
    struct rule_texts matchers, group_by;
    struct labels external; /* in any order */
    struct str function;    /* empty if all stacks count */
};

/* A fault is STATUS_INVALID_ARGUMENT, and the message names the field as the API does. */
bool rule_check(const struct rule *rule, struct status *st);

struct rule_selection { /* {0} at first; release `selector` either way */
    struct selector selector;
    struct str type_id; /* this and the next borrow from it */
    struct profile_type type;
};

bool rule_select(const struct rule *rule, struct rule_selection *out, struct status *st);

/* What the metric calls a label of group_by: a name that every Prometheus takes, and that is not
 * reserved. */
bool rule_export_name(struct str name, struct arena *arena, struct str *out, struct status *st);

/* The stored form. What is decoded lies in the arena, and each string has a NUL after it. Bad bytes
 * are STATUS_DATA_LOSS. */
void rule_encode(const struct rule *rule, struct buf *out);
bool rule_decode(struct str bytes, struct arena *arena, struct rule *out, struct status *st);
#endif
