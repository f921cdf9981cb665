#include "ingest/series.h"

#include <inttypes.h>

#include "ingest/quirks.h"
#include "ingest/spend.h"
#include "pkg/codec/utf8.h"
#include "pkg/model/instance.h"
#include "pkg/model/profile_type.h"

#define NAME_REPLACED "__name_replaced__"

/* Labels in order, in an array that has room for all that will be added. */
struct label_set {
    struct label *at;
    size_t len;
};

static bool set_init(struct label_set *set, struct labels from, size_t extra, struct arena *arena,
                     struct status *st) {
    set->at = arena_array(arena, from.len + extra, sizeof *set->at, st);
    for (set->len = 0; set->at && set->len < from.len; set->len++)
        set->at[set->len] = from.at[set->len];
    return set->at != NULL;
}

static struct labels set_view(const struct label_set *set) {
    return (struct labels){set->at, set->len};
}

/* Whether `name` is there; *at is its place either way. */
static bool set_find(const struct label_set *set, struct str name, size_t *at) {
    *at = 0;
    for (size_t end = set->len; *at < end;) {
        size_t middle = *at + (end - *at) / 2;
        if (str_compare(set->at[middle].name, name) < 0)
            *at = middle + 1;
        else
            end = middle;
    }
    return *at < set->len && str_equal(set->at[*at].name, name);
}

/* Does nothing if the name is taken, or the value is empty. */
static void set_add(struct label_set *set, struct str name, struct str value) {
    size_t at;
    if (!value.len || set_find(set, name, &at))
        return;
    memmove(set->at + at + 1, set->at + at, (set->len++ - at) * sizeof *set->at);
    set->at[at] = (struct label){name, value};
}

static void set_remove(struct label_set *set, struct str name) {
    size_t at;
    if (set_find(set, name, &at))
        memmove(set->at + at, set->at + at + 1, (--set->len - at) * sizeof *set->at);
}

static void set_replace(struct label_set *set, struct str name, struct str value) {
    set_remove(set, name);
    set_add(set, name, value);
}

/* Comes before labels are put in order, which takes time quadratic in their number. */
static bool check_count(struct prepared *item, size_t count, struct status *st) {
    size_t limit = item->ingester->limits.labels;
    if (!limit || count <= limit)
        return true;
    item->refusal = INGEST_OVER_LIMIT;
    return status_fail(st, STATUS_INVALID_ARGUMENT,
                       "a series has %zu labels, more than the %zu that --max-labels allows", count,
                       limit);
}

static bool check_label(struct prepared *item, struct label label, struct status *st) {
    size_t limit = item->ingester->limits.label_bytes;
    size_t len = label.name.len > label.value.len ? label.name.len : label.value.len;
    if (!label.name.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "a label has no name");
    if (!limit || len <= limit)
        return true;
    item->refusal = INGEST_OVER_LIMIT;
    return status_fail(st, STATUS_INVALID_ARGUMENT,
                       "label \"%.*s\" has %zu bytes, more than the %zu that --max-label-size "
                       "allows",
                       STR_ARG(label.name), len, limit);
}

/* For the name or value of a request's label. A NUL is replaced. Bytes that are not UTF-8 are
 * refused, so that the client learns of them; in a file they are replaced too. */
static bool clean_text(struct prepared *item, struct str *text, struct status *st) {
    if (utf8_is_clean(*text))
        return true;
    bool valid = utf8_valid(*text);
    struct buf clean = {0};
    utf8_clean(&clean, *text);
    bool ok = buf_ok(&clean, st) && arena_str(&item->arena, buf_view(&clean), text, st);
    buf_release(&clean);
    if (ok && !valid && !item->ingester->for_files)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "\"%.*s\" in a label is not valid UTF-8",
                           STR_ARG(*text));
    return ok;
}

/* The sum does not depend on the order of the labels, which a retry may change. */
static void note_loss(struct prepared *item, struct label label) {
    uint64_t state = hash_checksum(label.name) * 3 + hash_checksum(label.value);
    item->lost += hash_next(&state);
}

/* Whether the rules drop this label of the whole profile. It notes the label first. */
static bool is_dropped(struct prepared *item, struct label label) {
    if (str_is(label.name, LABEL_SPY) && !item->spy.len)
        item->spy = label.value;
    if (!item->rules || !label_rules_drop(item->rules, label.name))
        return false;
    note_loss(item, label);
    return true;
}

static bool take_request(struct prepared *item, struct label_set *set, struct status *st) {
    for (size_t i = 0; i < set->len; i++)
        if (!clean_text(item, &set->at[i].name, st) || !clean_text(item, &set->at[i].value, st))
            return false;
    labels_sort(set->at, set->len);
    for (size_t i = 1; i < set->len; i++)
        if (str_equal(set->at[i - 1].name, set->at[i].name))
            return status_fail(st, STATUS_INVALID_ARGUMENT, "label \"%.*s\" is given twice",
                               STR_ARG(set->at[i].name));
    size_t kept = 0;
    for (size_t i = 0; i < set->len; i++) {
        struct label label = set->at[i];
        if (!label.value.len && str_is(label.name, LABEL_SERVICE))
            return status_fail(st, STATUS_INVALID_ARGUMENT, "label " LABEL_SERVICE " is empty");
        if (!label.value.len || is_dropped(item, label))
            continue;
        if (!check_label(item, label, st))
            return false;
        set->at[kept++] = label;
    }
    set->len = kept;
    return true;
}

static struct label label_of(const struct prepared *item, struct profile_label label) {
    return (struct label){profile_str(item->profile, label.name),
                          profile_str(item->profile, label.value)};
}

static bool take_label(struct prepared *item, struct label_set *set, struct label label,
                       struct status *st) {
    if (!label.value.len)
        return true;
    if (!check_label(item, label, st) || !check_count(item, set->len, st) ||
        !spend_bytes(item, spend_label_cost(label), st))
        return false;
    set_add(set, label.name, label.value);
    return true;
}

static bool take_own_labels(struct prepared *item, struct label_set *set, struct status *st) {
    for (size_t i = 0; i < item->profile->own_labels.len; i++) {
        struct label label = label_of(item, item->profile->own_labels.at[i]);
        if (label.value.len && !is_dropped(item, label) && !take_label(item, set, label, st))
            return false;
    }
    return true;
}

static struct str new_name(const struct prepared *item, struct str name) {
    return item->rules ? label_rules_rename(item->rules, name) : STR("");
}

/* All at once, so that two names can be swapped. A label that keeps its name wins over one that
 * would get it. */
static bool rename_common(struct prepared *item, struct label_set *set, struct status *st) {
    struct label_set sent;
    if (!set_init(&sent, set_view(set), 0, &item->arena, st))
        return false;
    set->len = 0;
    for (size_t i = 0; i < sent.len; i++)
        if (!new_name(item, sent.at[i].name).len)
            set->at[set->len++] = sent.at[i];
    for (size_t i = 0, at; i < sent.len; i++) {
        struct str name = new_name(item, sent.at[i].name);
        if (name.len && set_find(set, name, &at))
            note_loss(item, sent.at[i]);
        else if (name.len)
            set_add(set, name, sent.at[i].value);
    }
    return true;
}

static bool note_loss_in_session(struct prepared *item, struct status *st) {
    note_loss(item, (struct label){STR(LABEL_SESSION), item->session});
    item->session = str_from(arena_printf(&item->arena, st, "%016" PRIx64, item->lost));
    return item->session.len;
}

bool series_common_labels(struct prepared *item, struct labels request, struct status *st) {
    struct label_set set;
    item->refusal = INGEST_BAD_LABELS;
    if (!set_init(&set, request, item->profile->own_labels.len + 1, &item->arena, st) ||
        !take_request(item, &set, st) || !take_own_labels(item, &set, st) ||
        (item->rules && !rename_common(item, &set, st)))
        return false;
    set_add(&set, STR(LABEL_SERVICE), STR(UNKNOWN_SERVICE));
    item->session = labels_get(set_view(&set), STR(LABEL_SESSION));
    set_remove(&set, STR(LABEL_SESSION));
    item->labels = set_view(&set);
    return !item->lost || note_loss_in_session(item, st);
}

/* Those that are renamed come last, as above. */
static bool take_from_sample(struct prepared *item, struct label_set *set,
                             const struct profile_label *labels, size_t count, struct status *st) {
    for (size_t i = 0; i < count; i++) {
        struct label label = label_of(item, labels[i]);
        if (!new_name(item, label.name).len && !take_label(item, set, label, st))
            return false;
    }
    for (size_t i = 0; item->rules && i < count; i++) {
        struct label label = label_of(item, labels[i]);
        label.name = new_name(item, label.name);
        if (label.name.len && !take_label(item, set, label, st))
            return false;
    }
    return true;
}

/* A profile that is stored under another name than it was sent with keeps that one in a label. */
static void relabel(struct label_set *set) {
    struct str name = labels_get(set_view(set), STR(LABEL_NAME)), renamed;
    if (!quirks_rename(set_view(set), &renamed))
        return;
    set_replace(set, STR(LABEL_NAME), renamed);
    set_replace(set, STR(NAME_REPLACED), name);
}

/* Those that are derived later, and those that only steer Pyroscope's own write path. */
static void remove_reserved(struct label_set *set) {
    static const char *const names[] = {
        LABEL_PROFILE_TYPE, LABEL_SERVICE_COPY, "__type__",  "__unit__",    "__period_type__",
        "__period_unit__",  LABEL_DELTA,        "__order__", LABEL_SESSION, LABEL_SAMPLE_LABELS,
    };
    size_t kept = 0;
    for (size_t i = 0; i < set->len; i++) {
        bool reserved = false;
        if (str_has_prefix(set->at[i].name, STR("__")))
            for (size_t n = 0; n < COUNT_OF(names); n++)
                reserved |= str_is(set->at[i].name, names[n]);
        if (!reserved)
            set->at[kept++] = set->at[i];
    }
    set->len = kept;
}

/* The name is the first of a profile type's five parts, which colons separate. */
static bool spell_name(struct label_set *set, struct arena *arena, struct status *st) {
    struct str name = labels_get(set_view(set), STR(LABEL_NAME));
    if (!str_contains(name, STR(":")))
        return true;
    char *spelled = arena_text(arena, name, st);
    if (!spelled)
        return false;
    for (char *colon = spelled; (colon = strchr(colon, ':'));)
        *colon = '_';
    set_replace(set, STR(LABEL_NAME), str_bytes(spelled, name.len));
    return true;
}

/* Names the labels that the whole profile does not have, by which a query knows that series which
 * differ only in those are one instance. The common labels always have the service. */
static bool mark_sample_labels(struct prepared *item, struct label_set *set, struct status *st) {
    struct buf names = {0};
    instance_list_labels(set_view(set), item->labels, STR(NAME_REPLACED), &names);
    struct str value;
    bool ok = buf_ok(&names, st) && arena_str(&item->arena, buf_view(&names), &value, st);
    if (ok)
        set_add(set, STR(LABEL_SAMPLE_LABELS), value);
    buf_release(&names);
    return ok;
}

bool series_sample_labels(struct prepared *item, const struct profile_label *extra, size_t count,
                          struct arena *scratch, struct labels *out, struct status *st) {
    struct label_set set;
    item->refusal = INGEST_BAD_LABELS;
    if (!spend_on_labels(item, item->labels, st) ||
        !set_init(&set, item->labels, count + 2, scratch, st) ||
        !take_from_sample(item, &set, extra, count, st))
        return false;
    relabel(&set);
    if (!check_count(item, set.len, st) || !spell_name(&set, &item->arena, st))
        return false;
    remove_reserved(&set);
    if (count && !mark_sample_labels(item, &set, st))
        return false;
    *out = set_view(&set);
    return labels_get(*out, STR(LABEL_NAME)).len ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "label " LABEL_NAME " is missing");
}

bool series_stored_labels(const struct ingester *ingester, const struct label_rules *rules,
                          struct profile *profile, struct labels request, struct arena *arena,
                          struct labels *out, struct status *st) {
    _Atomic uint64_t spent = 0;
    struct prepared item = {
        .ingester = ingester, .rules = rules, .spent = &spent, .profile = profile, .arena = *arena};
    bool ok = series_common_labels(&item, request, st) &&
              series_sample_labels(&item, NULL, 0, &item.arena, out, st);
    *arena = item.arena;
    return ok;
}

bool series_type_labels(struct prepared *item, struct labels series, uint32_t type,
                        struct labels *out, struct status *st) {
    struct profile_type parts =
        profile_type_of(item->profile, type, labels_get(series, STR(LABEL_NAME)));
    struct label derived[] = {
        {STR(LABEL_PROFILE_TYPE), STR("")},
        {STR("__type__"), parts.sample_type},
        {STR("__unit__"), parts.unit},
        {STR("__period_type__"), parts.period_type},
        {STR("__period_unit__"), parts.period_unit},
        {STR(LABEL_SERVICE_COPY), labels_get(series, STR(LABEL_SERVICE))},
        {STR(LABEL_SESSION), profile_type_is_level(&parts) ? item->session : STR("")},
    };
    struct label_set set;
    if (!profile_type_id(&parts, &item->arena, &derived[0].value, st) ||
        !set_init(&set, series, COUNT_OF(derived), &item->arena, st))
        return false;
    for (size_t i = 0; i < COUNT_OF(derived); i++) {
        if (!check_label(item, derived[i], st))
            return false;
        set_add(&set, derived[i].name, derived[i].value);
    }
    *out = set_view(&set);
    return true;
}
