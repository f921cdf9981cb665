/* A tenant's rules, in the document `rules`. Any thread; every call blocks. `bucket` is as in
 * tenant/document.h. What comes out lies in the arena, and each string has a NUL after it. */
#ifndef RULES_RULEBOOK_H
#define RULES_RULEBOOK_H
#include "querier/analysis/rules/rule.h"
#include "tenant/document.h"

enum { RULEBOOK_MAX_RULES = 25, RULEBOOK_MAX_ID = 128, RULEBOOK_MAX_VERSIONS = 8 };

/* Minutes are evaluated a while after their end, each by the rule as it was when they began. */
struct rule_version {
    int64_t since; /* Unix milliseconds */
    struct rule rule;
    struct str bytes; /* its stored form */
};

struct stored_rule {
    struct str id;
    int64_t order; /* among the tenant's, by age */
    int64_t generation;
    struct rule_version versions[RULEBOOK_MAX_VERSIONS]; /* oldest first */
    uint32_t version_count;                              /* at least 1 */
};

static inline const struct rule *stored_rule_newest(const struct stored_rule *stored) {
    return &stored->versions[stored->version_count - 1].rule;
}

struct rulebook {
    struct stored_rule *at; /* oldest first */
    size_t len;
};

struct rulebook_place {
    struct bucket *bucket;
    struct str tenant;
    struct arena *arena;
};

bool rulebook_read(struct rulebook_place place, struct rulebook *out, struct status *st);

/* For both, an unknown ID is STATUS_NOT_FOUND. */
bool rulebook_get(struct rulebook_place place, struct str id, struct stored_rule *out,
                  struct status *st);
bool rulebook_delete(struct rulebook_place place, struct str id, struct status *st);

/* Checks the rule and stores it, under a new ID if `id` is empty. It replaces a rule only if that
 * has this generation, and is otherwise STATUS_ALREADY_EXISTS. */
bool rulebook_put(struct rulebook_place place, struct str id, int64_t generation,
                  const struct rule *rule, struct stored_rule *out, struct status *st);

/* One entry of the document. Bad bytes are STATUS_DATA_LOSS. */
bool rulebook_decode(const struct document_entry *entry, struct arena *arena,
                     struct stored_rule *out, struct status *st);
#endif
