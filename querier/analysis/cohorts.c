#include "querier/analysis/cohorts.h"

#include "pkg/base/size.h"

enum { MOST_VALUES = 8, MOST_NAMES = 64 };

/* Names only settle what times cannot: which of several labels that change together to show, and
 * whether two values that are there all along are releases, and not zones or roles. */
static bool names_a_version(struct str name) {
    static const char *const parts[] = {"version", "release", "revision", "git_ref",   "commit",
                                        "build",   "canary",  "track",    "image_tag", "git_sha"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcasestr(name.ptr, parts[i]))
            return !strcasestr(name.ptr, "kernel") && !strcasestr(name.ptr, "arch");
    return false;
}

struct value {
    struct str text;
    struct time_range times; /* as `rounded` gives them */
    uint32_t members, id;
};

struct divider {
    struct roster *roster;
    struct cohorts *out;
    struct strtab texts;
    VEC(struct value) values;
    struct ids value_of, ranks; /* of each member; of each value */
};

/* Moves an end that is near an end of all the data onto that one. */
static struct time_range rounded(const struct roster *roster, struct time_range times) {
    double slack = 2 * (double)roster->interval + (double)CLOCK_MINUTE;
    if ((double)times.min - (double)roster->times.min <= slack)
        times.min = roster->times.min;
    if ((double)roster->times.max - (double)times.max <= slack)
        times.max = roster->times.max;
    return times;
}

/* Such as 2 or v1.4.2-rc1, and unlike a hash. */
static bool is_numbered(struct str text) {
    struct str number = str_take_run(&text, "v0123456789.", true);
    return number.len && (number.len < 7 || str_contains(number, STR("."))) &&
           (!text.len || *text.ptr == '-' || *text.ptr == '+');
}

/* The oldest first. Of two that are there all along and have no numbers, the rarer is the canary.
 */
static int compare_values(const void *left, const void *right, void *are_numbered) {
    const struct value *a = left, *b = right;
    int order = COMPARE(a->times.min, b->times.min);
    if (!order)
        order = COMPARE(a->times.max, b->times.max);
    if (!order && !*(bool *)are_numbered)
        order = COMPARE(b->members, a->members);
    return order ? order : strverscmp(a->text.ptr, b->text.ptr);
}

static bool gather_values(struct divider *d, struct str name, struct status *st) {
    strtab_release(&d->texts);
    d->values.len = 0;
    bool are_numbered = true;
    for (size_t i = 0; i < d->roster->members.len; i++) {
        const struct member *member = &d->roster->members.at[i];
        uint32_t id;
        if (!cancel_step(0, st) ||
            !strtab_intern(&d->texts, labels_get(member->labels, name), &id, st))
            return false;
        struct value value = {labels_get(member->labels, name), TIME_RANGE_EMPTY, .id = id};
        value.text.ptr = value.text.len ? value.text.ptr : "";
        if (id == d->values.len && !vec_push(&d->values, value, st))
            return false;
        time_range_add(&d->values.at[id].times, rounded(d->roster, member->times));
        d->values.at[id].members++;
        are_numbered &= is_numbered(value.text);
        d->value_of.at[i] = id;
    }
    if (!vec_resize(&d->ranks, d->values.len, st) ||
        !cancel_sort_with(d->values.at, d->values.len, sizeof *d->values.at, compare_values,
                          &are_numbered, st))
        return false;
    for (uint32_t i = 0; i < d->values.len; i++)
        d->ranks.at[d->values.at[i].id] = i;
    return true;
}

/* Keeps the cohort whose bits the members have just been given, unless an earlier one is the same.
 */
static void keep_if_new(struct divider *d, struct cohort cohort) {
    uint32_t bit = 1U << 2 * d->out->len, same = (bit - 1) / 3;
    struct member *members = d->roster->members.at, *end = members + d->roster->members.len;
    for (const struct member *m = members; m < end; m++)
        same &= m->cohorts & bit ? m->cohorts : ~m->cohorts;
    for (struct member *m = members; same && m < end; m++)
        m->cohorts &= bit - 1;
    if (!same)
        d->out->at[d->out->len++] = cohort;
}

static bool divide_by(struct divider *d, struct str name, struct status *st) {
    bool is_version = names_a_version(name);
    if (!gather_values(d, name, st))
        return false;
    size_t count = d->values.len, members = d->roster->members.len;
    if (!is_version && (count > MOST_VALUES || count * 2 > members))
        return true;
    size_t first = size_max(count - 1, MOST_COHORTS) - MOST_COHORTS + 1;
    for (size_t v = count - 1; v >= first && d->out->len < MOST_COHORTS; v--) {
        const struct value *value = &d->values.at[v];
        if (!value->text.len || (!is_version && (value->members < 2 ||
                                                 time_range_equal(value->times, value[-1].times))))
            continue;
        for (size_t i = 0; i < members; i++) {
            uint32_t rank = d->ranks.at[d->value_of.at[i]];
            uint32_t standing = rank + 1 < v ? NEITHER : rank >= v;
            d->roster->members.at[i].cohorts |= standing << 2 * d->out->len;
        }
        keep_if_new(d, (struct cohort){{name, value->text}, value[-1].text});
    }
    return true;
}

/* A slow rollout under no label is a ramp in time, but a step from old instances to new ones. */
static void divide_by_birth(struct divider *d) {
    struct roster *roster = d->roster;
    size_t first = 0, lasting = 0;
    for (size_t i = 0; i < roster->members.len; i++) {
        struct time_range times = rounded(roster, roster->members.at[i].times);
        first += times.min == roster->times.min;
        lasting += time_range_equal(times, roster->times);
    }
    if (lasting * 2 > first || roster->members.len - first < 2 || d->out->len == MOST_COHORTS)
        return;
    for (size_t i = 0; i < roster->members.len; i++) {
        struct member *member = &roster->members.at[i];
        bool is_newer = rounded(roster, member->times).min > roster->times.min;
        member->cohorts |= (uint32_t)is_newer << 2 * d->out->len;
    }
    keep_if_new(d, (struct cohort){0});
}

static int compare_names(const void *left, const void *right) {
    const struct str *a = left, *b = right;
    int order = COMPARE(names_a_version(*b), names_a_version(*a));
    if (!order)
        order = COMPARE(a->len, b->len);
    return order ? order : str_compare(*a, *b);
}

static size_t list_names(const struct roster *roster, struct str names[MOST_NAMES]) {
    size_t count = 0;
    for (size_t i = 0; i < roster->members.len; i++) {
        struct labels labels = roster->members.at[i].labels;
        for (size_t j = 0; j < labels.len && count < MOST_NAMES; j++) {
            size_t known = 0;
            while (known < count && !str_equal(names[known], labels.at[j].name))
                known++;
            if (known == count && label_is_of_instance(labels.at[j].name))
                names[count++] = labels.at[j].name;
        }
    }
    vec_sort(names, count, sizeof *names, compare_names);
    return count;
}

bool cohorts_find(struct roster *roster, struct cohorts *out, struct status *st) {
    struct divider d = {roster, .out = out};
    struct str names[MOST_NAMES];
    size_t count = list_names(roster, names);
    out->len = 0;
    bool ok = vec_resize(&d.value_of, roster->members.len, st);
    for (size_t i = 0; ok && i < count && out->len < MOST_COHORTS; i++)
        ok = divide_by(&d, names[i], st);
    if (ok)
        divide_by_birth(&d);
    strtab_release(&d.texts);
    vec_release(&d.values);
    vec_release(&d.value_of);
    vec_release(&d.ranks);
    return ok;
}
