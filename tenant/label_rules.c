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

bool label_rules_apply(const struct label_rules *rules, struct labels *labels, struct arena *arena,
                       struct status *st) {
    struct label *kept = arena_array(arena, labels->len, sizeof *kept, st);
    if (!kept)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < labels->len; i++) {
        struct str name = labels->at[i].name;
        if (!label_rules_drop(rules, name) && !label_rules_rename(rules, name).len)
            kept[count++] = labels->at[i];
    }
    for (size_t i = 0; i < labels->len; i++) {
        struct str name = label_rules_rename(rules, labels->at[i].name);
        if (name.len && !labels_get((struct labels){kept, count}, name).len)
            kept[count++] = (struct label){name, labels->at[i].value};
    }
    *labels = (struct labels){kept, count};
    return true;
}
