/* Which labels a tenant's profiles lose or have renamed on their way in. */
#ifndef TENANT_LABEL_RULES_H
#define TENANT_LABEL_RULES_H
#include "pkg/model/labels.h"

struct label_rules {         /* {0} changes nothing */
    const struct str *drops; /* names; one that ends in `*` is a prefix */
    size_t drop_count;
    struct labels renames; /* the old name, and the new one as its value */
};

/* Whether a profile's type or service rests on it, so that no rule touches it. */
bool label_is_protected(struct str name);

/* A label that is renamed is not dropped, whatever prefix it has. */
bool label_rules_drop(const struct label_rules *rules, struct str name);

/* Empty if it keeps its name. */
static inline struct str label_rules_rename(const struct label_rules *rules, struct str name) {
    return labels_get(rules->renames, name);
}

#endif
