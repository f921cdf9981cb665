#include "tenant/limits.h"

#include <ctype.h>
#include <stdlib.h>

#include "pkg/base/clock.h"
#include "pkg/base/hash.h"
#include "pkg/base/vec.h"
#include "pkg/codec/quantity.h"
#include "pkg/codec/yaml_tree.h"
#include "pkg/rpc/tenant.h"
#include "pkg/sys/terminal.h"

enum { MOST_RULES = 256, BURST_SECONDS = 10 };

enum value_kind { DURATION, SIZE, RATE, COUNT, DROPS, RENAMES };

static const char *const value_forms[] = {
    [DURATION] = "a duration with its unit, such as 31d or 12h",
    [SIZE] = "a size with its unit, such as 512MiB or 50GB",
    [RATE] = "a size for each second, such as 4MiB/s",
    [COUNT] = "a whole number in plain digits",
    [DROPS] = "a list of label names, such as [request_id, \"thread_*\"]",
    [RENAMES] = "a map from old label names to new ones, such as {k8s_pod_name: pod}",
};

struct key {
    const char *name;
    size_t offset;
    enum value_kind kind;
    bool is_remembered; /* by the store */
};

#define KEY(name, kind_) #name, offsetof(struct tenant_limits, name), .kind = (kind_)
static const struct key keys[] = {
    {KEY(retention, DURATION), true}, {KEY(retention_size, SIZE), true},
    {KEY(stored_bytes, SIZE)},        {KEY(ingest_rate, RATE)},
    {KEY(ingest_burst, SIZE)},        {KEY(series, COUNT)},
    {KEY(query_memory, SIZE)},        {KEY(query_threads, COUNT)},
    {"drop_labels", .kind = DROPS},   {"rename_labels", .kind = RENAMES},
};

static const struct {
    const char *theirs, *ours;
} pyroscope_keys[] = {
    {"compactor_blocks_retention_period", "retention, such as 90d"},
    {"retention_period", "retention, such as 90d"},
    {"max_query_lookback", "retention, such as 90d"},
    {"reject_older_than", "retention, such as 90d"},
    {"ingestion_rate_mb", "ingest_rate, such as 4MiB/s"},
    {"ingestion_burst_size_mb", "ingest_burst, such as 32MiB"},
    {"ingestion_limit", "stored_bytes, such as 50GiB"},
    {"max_global_series_per_tenant", "series, which holds for each pod"},
    {"max_local_series_per_tenant", "series"},
    {"max_query_parallelism", "query_threads"},
    {"ingestion_relabeling_rules", "drop_labels and rename_labels"},
    {"max_profile_size_bytes", "the flag --max-profile-size, for all tenants"},
    {"max_profile_stacktrace_samples", "the flag --max-samples, for all tenants"},
    {"max_profile_stacktrace_depth", "the flag --max-frames, for all tenants"},
    {"max_label_names_per_series", "the flag --max-labels, for all tenants"},
    {"max_label_name_length", "the flag --max-label-size, for all tenants"},
    {"max_label_value_length", "the flag --max-label-size, for all tenants"},
};

static const struct key *find_key(struct str name) {
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (str_is(name, keys[i].name))
            return &keys[i];
    return NULL;
}

static int64_t number_at(const struct tenant_limits *limits, const struct key *key) {
    return *(const int64_t *)((const char *)limits + key->offset);
}

static void set_number(struct tenant_limits *limits, const struct key *key, int64_t value) {
    *(int64_t *)((char *)limits + key->offset) = value;
}

static bool refuse_key(const struct yaml_tree *key, struct status *st) {
    for (size_t i = 0; i < COUNT_OF(pyroscope_keys); i++)
        if (str_is(key->text, pyroscope_keys[i].theirs))
            return yaml_fail(key, st, "%s is Pyroscope's key; fornax has %s", key->text.ptr,
                             pyroscope_keys[i].ours);
    struct buf known = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        buf_printf(&known, "%s%s", i ? ", " : "", keys[i].name);
    if (buf_ok(&known, st))
        (void)yaml_fail(key, st, "\"%.*s\" is no limit; there are %s", STR_ARG(key->text),
                        buf_terminated(&known));
    buf_release(&known);
    return false;
}

static bool refuse_value(const struct key *key, const struct yaml_tree *value, struct status *st) {
    if (value->kind != YAML_TEXT)
        return yaml_fail(value, st, "%s must be %s", key->name, value_forms[key->kind]);
    return yaml_fail(value, st, "%s must be %s%s, and not \"%.*s\"", key->name,
                     value_forms[key->kind], key->kind < DROPS ? ", or 0 for no limit" : "",
                     STR_ARG(value->text));
}

/* A bare number could be Pyroscope's megabytes, and less than a byte would turn into no limit. */
static bool read_size(struct str text, int64_t *out) {
    bool has_unit = text.len && isalpha((uint8_t)text.ptr[text.len - 1]);
    bool is_zero = str_take_run(&(struct str){text.ptr, text.len}, "0.", true).len ==
                   str_take_run(&(struct str){text.ptr, text.len}, "0123456789.", true).len;
    return quantity_size(text, out) && (is_zero || (has_unit && *out));
}

static bool read_number(enum value_kind kind, struct str text, int64_t *out) {
    if (kind == DURATION)
        return quantity_duration(text, out);
    if (kind == COUNT)
        return str_to_i64(text, out) && *out >= 0;
    if (kind == RATE && str_has_suffix(text, STR("/s")))
        return read_size(str_slice(text, 0, text.len - 2), out);
    return read_size(text, out) && (kind == SIZE || !*out);
}

static bool take_number(const struct key *key, const struct yaml_tree *value,
                        struct tenant_limits *out, struct status *st) {
    int64_t number = LIMIT_DEFAULT;
    bool is_default = key->is_remembered && str_is(value->text, "default");
    if (!is_default && !read_number(key->kind, str_trim(value->text), &number))
        return refuse_value(key, value, st);
    if (key->kind == DURATION && number > 0 && number < CLOCK_HOUR)
        return yaml_fail(value, st,
                         "%s must be at least 1h, and not \"%.*s\": m is minutes, so write months "
                         "as days",
                         key->name, STR_ARG(value->text));
    set_number(out, key, number);
    return true;
}

static bool check_label_name(const struct key *key, const struct yaml_tree *name,
                             struct status *st) {
    if (!name->text.len || memchr(name->text.ptr, 0, name->text.len))
        return refuse_value(key, name, st);
    if (label_is_protected(name->text))
        return yaml_fail(name, st,
                         "%s cannot have \"%.*s\": no rule changes " LABEL_SERVICE
                         " or a label that begins with __",
                         key->name, STR_ARG(name->text));
    struct str stem = str_slice(name->text, 0, name->text.len - (key->kind == DROPS));
    if (str_contains(stem, STR("*")))
        return yaml_fail(name, st, "%s cannot have \"%.*s\": * may only end a name in drop_labels",
                         key->name, STR_ARG(name->text));
    for (const char *sign = "|^$\\[(, "; key->kind == DROPS && *sign; sign++)
        if (memchr(name->text.ptr, *sign, name->text.len))
            return yaml_fail(name, st,
                             "%s takes one name or prefix in each item, and no regular expression "
                             "such as \"%.*s\"",
                             key->name, STR_ARG(name->text));
    return true;
}

static bool check_rules(const struct key *key, const struct yaml_tree *value, enum yaml_kind kind,
                        struct status *st) {
    if (value->kind != kind)
        return refuse_value(key, value, st);
    if (value->len > MOST_RULES)
        return yaml_fail(value, st, "%s has more than %d rules", key->name, MOST_RULES);
    for (const struct yaml_entry *rule = value->at; rule < value->at + value->len; rule++)
        if ((rule->key && !check_label_name(key, rule->key, st)) ||
            !check_label_name(key, rule->value, st))
            return false;
    return true;
}

static bool take_drops(const struct key *key, const struct yaml_tree *value, struct arena *arena,
                       struct label_rules *out, struct status *st) {
    if (!check_rules(key, value, YAML_LIST, st))
        return false;
    struct str *drops = arena_array(arena, value->len, sizeof *drops, st);
    for (size_t i = 0; drops && i < value->len; i++)
        drops[i] = value->at[i].value->text;
    out->drops = drops;
    out->drop_count = value->len;
    return drops != NULL;
}

static bool is_span_label(struct str name) {
    return str_is(name, "span_id") || str_is(name, "profile_id") || str_is(name, "trace_id");
}

static bool take_renames(const struct key *key, const struct yaml_tree *value, struct arena *arena,
                         struct label_rules *out, struct status *st) {
    if (!check_rules(key, value, YAML_MAP, st))
        return false;
    struct label *renames = arena_array(arena, value->len, sizeof *renames, st);
    for (size_t i = 0; renames && i < value->len; i++) {
        renames[i] = (struct label){value->at[i].key->text, value->at[i].value->text};
        if (is_span_label(renames[i].name) || is_span_label(renames[i].value))
            return yaml_fail(value->at[i].key, st,
                             "span_id, profile_id and trace_id can be dropped, but not renamed");
    }
    out->renames = (struct labels){renames, value->len};
    return renames != NULL;
}

static bool take_entry(struct yaml_entry entry, struct arena *arena, struct tenant_limits *out,
                       struct status *st) {
    const struct key *key = find_key(entry.key->text);
    if (!key)
        return refuse_key(entry.key, st);
    if (entry.value->kind == YAML_NOTHING)
        return yaml_fail(entry.key, st, "%s has no value", key->name);
    if (key->kind == DROPS)
        return take_drops(key, entry.value, arena, &out->rules, st);
    if (key->kind == RENAMES)
        return take_renames(key, entry.value, arena, &out->rules, st);
    return take_number(key, entry.value, out, st);
}

static bool check_section(struct yaml_entry section, const char *content, struct status *st) {
    return section.value->kind == YAML_MAP || section.value->kind == YAML_NOTHING ||
           yaml_fail(section.key, st, "\"%.*s\" must be a map of %s", STR_ARG(section.key->text),
                     content);
}

static bool take_section(struct yaml_entry section, struct arena *arena, struct tenant_limits *out,
                         struct status *st) {
    if (!check_section(section, "limits, each as KEY: VALUE", st))
        return false;
    for (size_t i = 0; i < section.value->len; i++)
        if (!take_entry(section.value->at[i], arena, out, st))
            return false;
    return true;
}

static bool take_override(struct yaml_entry section, struct limits *limits, struct status *st) {
    struct str tenant = section.key->text;
    if (!tenant_check(tenant, st))
        return status_wrap(st, "line %zu", section.key->line);
    if (str_is(tenant, "*"))
        return yaml_fail(section.key, st, "the limits of every tenant belong under defaults");
    if (find_key(tenant) && section.value->kind != YAML_MAP)
        return yaml_fail(section.key, st, "%s must be indented under a tenant", tenant.ptr);
    struct tenant_limits *own = &limits->at[limits->len++];
    *own = limits->at[0];
    own->tenant = tenant;
    own->retention = own->retention_size = LIMIT_UNSAID;
    return take_section(section, &limits->arena, own, st);
}

/* Keys that begin with `x-` are a place for anchors, as in Compose. */
static bool find_sections(const struct yaml_tree *root, struct yaml_entry *defaults,
                          struct yaml_entry *overrides, struct status *st) {
    if (root->kind == YAML_NOTHING)
        return yaml_fail(root, st, "the file is empty; for no limits, write {}");
    if (root->kind != YAML_MAP)
        return yaml_fail(root, st, "the file must be a map, with the keys defaults and overrides");
    for (const struct yaml_entry *entry = root->at; entry < root->at + root->len; entry++) {
        struct str name = entry->key->text;
        if (str_is(name, "defaults"))
            *defaults = *entry;
        else if (str_is(name, "overrides"))
            *overrides = *entry;
        else if (str_is(name, "limits"))
            return yaml_fail(entry->key, st, "limits is Pyroscope's key; fornax has defaults");
        else if (!str_has_prefix(name, STR("x-")))
            return yaml_fail(entry->key, st,
                             "\"%.*s\" is no section: limits go under defaults, and tenants under "
                             "overrides",
                             STR_ARG(name));
    }
    return true;
}

static int compare_tenants(const void *left, const void *right) {
    const struct tenant_limits *a = left, *b = right;
    return str_compare(a->tenant, b->tenant);
}

static bool take_file(const struct yaml_tree *root, struct limits *limits, struct status *st) {
    static const struct yaml_tree nothing = {.kind = YAML_NOTHING};
    struct yaml_entry defaults = {&nothing, &nothing}, overrides = defaults;
    if (!find_sections(root, &defaults, &overrides, st) ||
        !check_section(overrides, "tenants to their limits", st))
        return false;
    limits->at = arena_array(&limits->arena, 1 + overrides.value->len, sizeof *limits->at, st);
    if (!limits->at)
        return false;
    limits->at[limits->len++] =
        (struct tenant_limits){.retention = LIMIT_UNSAID, .retention_size = LIMIT_UNSAID};
    if (!take_section(defaults, &limits->arena, limits->at, st))
        return false;
    for (size_t i = 0; i < overrides.value->len; i++)
        if (!take_override(overrides.value->at[i], limits, st))
            return false;
    vec_sort(limits->at, limits->len, sizeof *limits->at, compare_tenants);
    return true;
}

struct limits *limits_read(struct str text, struct status *st) {
    struct limits *limits = mem_new(struct limits, st);
    if (!limits)
        return NULL;
    limits->references = 1;
    limits->checksum = hash_checksum(text);
    const struct yaml_tree *root = yaml_tree_read(text, &limits->arena, st);
    if (root && take_file(root, limits, st))
        return limits;
    limits_release(limits);
    return NULL;
}

struct limits *limits_retain(struct limits *limits) {
    limits->references++;
    return limits;
}

void limits_release(struct limits *limits) {
    if (!limits || --limits->references)
        return;
    arena_release(&limits->arena);
    mem_free(limits);
}

const struct tenant_limits *limits_of(const struct limits *limits, struct str tenant) {
    const struct tenant_limits *own = bsearch(&(struct tenant_limits){.tenant = tenant}, limits->at,
                                              limits->len, sizeof *limits->at, compare_tenants);
    return own ? own : limits->at;
}

int64_t limits_burst(const struct tenant_limits *limits) {
    if (limits->ingest_burst)
        return limits->ingest_burst;
    return limits->ingest_rate < INT64_MAX / BURST_SECONDS ? limits->ingest_rate * BURST_SECONDS
                                                           : INT64_MAX;
}

static void describe_number(const struct key *key, const struct tenant_limits *own,
                            const struct tenant_limits *defaults, struct buf *out) {
    int64_t number = number_at(own, key) < 0 ? number_at(defaults, key) : number_at(own, key);
    if (key->offset == offsetof(struct tenant_limits, ingest_burst))
        number = own->ingest_rate ? limits_burst(own) : 0;
    if (key->kind == DURATION && number >= 0)
        buf_printf(out, " %s=%s", key->name,
                   number ? quantity_of_duration(number).text : "for-ever");
    else if (number > 0 && key->kind == COUNT)
        buf_printf(out, " %s=%lld", key->name, (long long)number);
    else if (number > 0)
        buf_printf(out, " %s=%s%s", key->name, quantity_of_size(number).text,
                   key->kind == RATE ? "/s" : "");
}

static void describe_rules(const struct label_rules *rules, struct buf *out) {
    for (size_t i = 0; i < rules->drop_count; i++) {
        buf_text(out, i ? "," : " drop_labels=");
        terminal_write(out, rules->drops[i]);
    }
    for (size_t i = 0; i < rules->renames.len; i++) {
        buf_text(out, i ? "," : " rename_labels=");
        terminal_write(out, rules->renames.at[i].name);
        buf_byte(out, ':');
        terminal_write(out, rules->renames.at[i].value);
    }
}

void limits_describe(const struct limits *limits, struct buf *out) {
    for (const struct tenant_limits *own = limits->at; own < limits->at + limits->len; own++) {
        buf_printf(out, "%s%s:", own->tenant.len ? "tenant " : "defaults",
                   own->tenant.len ? own->tenant.ptr : "");
        size_t before = out->len;
        for (const struct key *key = keys; key->kind < DROPS; key++)
            describe_number(key, own, limits->at, out);
        describe_rules(&own->rules, out);
        buf_text(out, out->len == before ? " no limits\n" : "\n");
    }
}
