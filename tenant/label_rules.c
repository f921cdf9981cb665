#include "tenant/label_rules.h"

bool label_is_protected(struct str name) {
    return str_has_prefix(name, STR("__")) || str_is(name, LABEL_SERVICE);
}

static bool matches(struct str rule, struct str name) {
    if (str_has_suffix(rule, STR("*")))
        return str_has_prefix(name, str_slice(rule, 0, rule.len - 1));
    return str_equal(rule, name);
}

bool label_rules_drop(const struct label_rules *rules, struct str name) {
    for (size_t i = 0; i < rules->drop_count; i++)
        if (matches(rules->drops[i], name))
            return !label_is_protected(name) && !label_rules_rename(rules, name).len;
    return false;
}
