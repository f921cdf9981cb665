#include "querier/analysis/rules/rule.h"

#include <ctype.h>

#include "pkg/base/cursor.h"
#include "pkg/model/sampled.h"
#include "tenant/adhoc.h"

#define METRIC_PREFIX "profiles_recorded_"
#define refuse(st, ...) status_fail((st), STATUS_INVALID_ARGUMENT, __VA_ARGS__)

static bool take_type(struct rule_selection *out, struct status *st) {
    struct selector *selector = &out->selector;
    struct matcher *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < selector->len; i++)
        if (str_is(selector->at[i].name, LABEL_PROFILE_TYPE)) {
            found = &selector->at[i];
            count++;
        }
    if (count != 1 || found->op != MATCH_EQUAL)
        return refuse(st, "exactly one must be on " LABEL_PROFILE_TYPE ", and it must use =");
    if (!profile_type_parse(found->value, &out->type, st) ||
        !profile_type_id(&out->type, &selector->text, &out->type_id, st))
        return false;
    found->value = out->type_id;
    return true;
}

bool rule_select(const struct rule *rule, struct rule_selection *out, struct status *st) {
    bool ok = true;
    for (size_t i = 0; ok && i < rule->matchers.len; i++)
        ok = selector_parse(&out->selector, rule->matchers.at[i], st);
    return (ok && take_type(out, st) && sampled_leave_out(&out->selector, st)) ||
           status_wrap(st, "matchers");
}

/* Whether only fornax may set a label of this name. */
static bool is_reserved(struct str name) {
    return str_is(name, LABEL_NAME) || str_is(name, RULE_LABEL_ID) ||
           str_is(name, RULE_LABEL_TENANT);
}

bool rule_export_name(struct str name, struct arena *arena, struct str *out, struct status *st) {
    char *text = arena_text(arena, name, st);
    if (!text)
        return false;
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((unsigned char)text[i]))
            text[i] = '_';
    const char *prefix = isdigit((unsigned char)*text) ? "key_" : "";
    if (is_reserved(str_from(text)))
        prefix = "exported_";
    *out = str_from(arena_printf(arena, st, "%s%s", prefix, text));
    return out->ptr != NULL;
}

static bool check_metric(struct str name, struct status *st) {
    bool is_plain = true;
    for (size_t i = 0; i < name.len; i++)
        is_plain &= isalnum((unsigned char)name.ptr[i]) || name.ptr[i] == '_' || name.ptr[i] == ':';
    return (is_plain && str_has_prefix(name, STR(METRIC_PREFIX))) ||
           refuse(st,
                  "metric_name \"%.*s\" must start with " METRIC_PREFIX
                  ", and have only letters, digits, _ and :",
                  STR_ARG(name));
}

static bool check_size(const struct rule *rule, struct status *st) {
    if (rule->matchers.len > RULE_MAX_LIST || rule->group_by.len > RULE_MAX_LIST ||
        rule->external.len > RULE_MAX_LIST)
        return refuse(st, "matchers, group_by and external_labels may each have %d entries",
                      RULE_MAX_LIST);
    struct buf bytes = {0};
    rule_encode(rule, &bytes);
    bool ok = buf_ok(&bytes, st) && (bytes.len <= RULE_MAX_BYTES ||
                                     refuse(st, "the rule has %zu bytes, over the limit of %d",
                                            bytes.len, RULE_MAX_BYTES));
    buf_release(&bytes);
    return ok;
}

static bool check_groups(struct rule_texts names, struct arena *arena, struct status *st) {
    struct str exported[RULE_MAX_LIST];
    for (size_t i = 0; i < names.len; i++) {
        if (!names.at[i].len)
            return refuse(st, "group_by has an empty name");
        if (!rule_export_name(names.at[i], arena, &exported[i], st))
            return false;
        for (size_t j = 0; j < i; j++)
            if (str_equal(exported[i], exported[j]) && !str_equal(names.at[i], names.at[j]))
                return refuse(st, "group_by: Prometheus would call both \"%.*s\" and \"%.*s\" %.*s",
                              STR_ARG(names.at[j]), STR_ARG(names.at[i]), STR_ARG(exported[i]));
    }
    return true;
}

static bool check_external(struct labels labels, struct status *st) {
    for (size_t i = 0; i < labels.len; i++)
        if (!selector_is_bare_name(labels.at[i].name))
            return refuse(st,
                          "external_labels: the name \"%.*s\" must be of letters, digits and _, "
                          "and not start with a digit",
                          STR_ARG(labels.at[i].name));
    return true;
}

/* An upload expires, and the rule would then fail for ever. */
static bool check_no_upload(const struct selector *selector, struct status *st) {
    const struct str *upload = selector_named(selector, STR(LABEL_UPLOAD));
    return !upload || !upload->len ||
           refuse(st, "matchers: " LABEL_UPLOAD " selects an upload, which a rule cannot record");
}

bool rule_check(const struct rule *rule, struct status *st) {
    struct rule_selection selection = {0};
    bool ok = check_size(rule, st) && check_metric(rule->metric, st) &&
              rule_select(rule, &selection, st) && check_no_upload(&selection.selector, st) &&
              check_groups(rule->group_by, &selection.selector.text, st) &&
              check_external(rule->external, st);
    selector_release(&selection.selector);
    return ok;
}

static void write_texts(struct rule_texts texts, struct buf *out) {
    buf_varint(out, texts.len);
    for (size_t i = 0; i < texts.len; i++)
        buf_sized(out, texts.at[i]);
}

void rule_encode(const struct rule *rule, struct buf *out) {
    buf_sized(out, rule->metric);
    buf_sized(out, rule->function);
    write_texts(rule->matchers, out);
    write_texts(rule->group_by, out);
    buf_varint(out, rule->external.len);
    for (size_t i = 0; i < rule->external.len; i++) {
        buf_sized(out, rule->external.at[i].name);
        buf_sized(out, rule->external.at[i].value);
    }
}

static bool damaged(struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "a stored rule is damaged");
}

static bool read_text(struct cursor *in, struct arena *arena, struct str *out, struct status *st) {
    return (cursor_sized(in, out) || damaged(st)) && arena_str(arena, *out, out, st);
}

static void *read_list(struct cursor *in, size_t item_size, struct arena *arena, size_t *len,
                       struct status *st) {
    uint32_t count = 0;
    bool ok = cursor_below(in, RULE_MAX_LIST + 1, &count) || damaged(st);
    *len = count;
    return ok ? arena_array(arena, count, item_size, st) : NULL;
}

static bool read_texts(struct cursor *in, struct arena *arena, struct rule_texts *out,
                       struct status *st) {
    struct str *texts = read_list(in, sizeof *texts, arena, &out->len, st);
    out->at = texts;
    for (size_t i = 0; texts && i < out->len; i++)
        if (!read_text(in, arena, &texts[i], st))
            return false;
    return texts != NULL;
}

static bool read_labels(struct cursor *in, struct arena *arena, struct labels *out,
                        struct status *st) {
    struct label *labels = read_list(in, sizeof *labels, arena, &out->len, st);
    out->at = labels;
    for (size_t i = 0; labels && i < out->len; i++)
        if (!read_text(in, arena, &labels[i].name, st) ||
            !read_text(in, arena, &labels[i].value, st))
            return false;
    return labels != NULL;
}

bool rule_decode(struct str bytes, struct arena *arena, struct rule *out, struct status *st) {
    struct cursor in = cursor_over(bytes);
    return read_text(&in, arena, &out->metric, st) && read_text(&in, arena, &out->function, st) &&
           read_texts(&in, arena, &out->matchers, st) &&
           read_texts(&in, arena, &out->group_by, st) &&
           read_labels(&in, arena, &out->external, st);
}
