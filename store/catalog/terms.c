/* docs/storage-format.md has the layout. */
#include "store/catalog/terms.h"

#include <stdlib.h>

#include "pkg/sys/log.h"

#define MARK "TERMS"

static int compare_terms(const void *left, const void *right) {
    const struct term *a = left, *b = right;
    return str_compare(a->tenant, b->tenant);
}

static struct term find(const struct term_list *list, struct str tenant) {
    struct term none = {tenant, LIMIT_UNSAID, LIMIT_UNSAID};
    const struct term *found =
        list->len ? bsearch(&none, list->at, list->len, sizeof none, compare_terms) : NULL;
    return found ? *found : none;
}

static struct policy overlay(struct term term, struct policy under) {
    return (struct policy){term.age < 0 ? under.age : term.age,
                           term.size < 0 ? under.size : term.size};
}

/* What a tenant has without a term of its own: the defaults, and failing those the store's age. */
static struct policy inherited(const struct term_list *list, struct policy store,
                               struct str tenant) {
    struct policy base = {.age = store.age};
    return tenant.len ? overlay(find(list, STR("")), base) : base;
}

static struct policy policy_in(const struct term_list *list, struct policy store,
                               struct str tenant) {
    return overlay(find(list, tenant), inherited(list, store, tenant));
}

static bool policy_keeps_more(struct policy policy, struct policy other) {
    return limit_keeps_more(policy.age, other.age) || limit_keeps_more(policy.size, other.size);
}

struct policy terms_policy(const struct terms *terms, struct policy store, struct str tenant) {
    return policy_in(&terms->now, store, tenant);
}

bool terms_set_age(const struct terms *terms, struct str tenant) {
    return find(&terms->now, tenant).age >= 0 || find(&terms->now, STR("")).age >= 0;
}

static int64_t longer(int64_t age, int64_t perhaps) {
    return perhaps >= 0 && limit_keeps_more(perhaps, age) ? perhaps : age;
}

int64_t terms_earliest_horizon(const struct terms *terms, struct policy store,
                               const struct limits *limits) {
    for (size_t i = 0; i < terms->now.len; i++)
        store.age = longer(store.age, terms->now.at[i].age);
    for (size_t i = 0; limits && i < limits->len; i++)
        store.age = longer(store.age, limits->at[i].retention);
    return policy_horizon(store);
}

static bool malformed(struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "it is damaged: its tenants' retention is malformed");
}

static bool decode_list(struct cursor *in, struct term_list *list, struct status *st) {
    uint32_t count;
    if (!cursor_count(in, &count))
        return malformed(st);
    for (struct term term; count--;) {
        if (!cursor_sized(in, &term.tenant) || !cursor_zigzag(in, &term.age) ||
            !cursor_zigzag(in, &term.size) ||
            (list->len && compare_terms(&list->at[list->len - 1], &term) >= 0))
            return malformed(st);
        if (!vec_push(list, term, st))
            return false;
    }
    return true;
}

bool terms_decode(struct str bytes, struct terms *terms, struct status *st) {
    struct cursor in = cursor_over(bytes);
    uint32_t count;
    if (!cursor_bytes(&in, sizeof MARK - 1, &bytes) || !str_is(bytes, MARK))
        return true;
    if (!decode_list(&in, &terms->now, st) || !decode_list(&in, &terms->former, st))
        return false;
    if (!cursor_size(&in, &terms->cut_at) || !cursor_below(&in, TERMS_FILES + 1, &count))
        return malformed(st);
    while (terms->file_count < count)
        if (!cursor_u64le(&in, &terms->files[terms->file_count++]))
            return malformed(st);
    return true;
}

void terms_release(struct terms *terms) {
    vec_release(&terms->now);
    vec_release(&terms->former);
}

static void encode_list(const struct term_list *list, struct buf *out) {
    buf_varint(out, list->len);
    for (size_t i = 0; i < list->len; i++) {
        buf_sized(out, list->at[i].tenant);
        buf_zigzag(out, list->at[i].age);
        buf_zigzag(out, list->at[i].size);
    }
}

static void encode(const struct terms *terms, struct buf *out) {
    buf_text(out, MARK);
    encode_list(&terms->now, out);
    encode_list(&terms->former, out);
    buf_varints(out, (uint64_t)terms->cut_at, terms->file_count);
    for (size_t i = 0; i < terms->file_count; i++)
        buf_u64le(out, terms->files[i]);
}

static bool encode_if_changed(const struct terms *old, const struct terms *next, struct buf *out,
                              struct status *st) {
    struct buf before = {0};
    encode(old, &before);
    encode(next, out);
    bool ok = buf_ok(&before, st) && buf_ok(out, st);
    if (str_equal(buf_view(&before), buf_view(out)))
        out->len = 0;
    buf_release(&before);
    return ok;
}

struct joining {
    const struct term_list *wanted, *old;
    struct policy store;
    bool may_cut; /* and then only where `wanted` gives a value */
};

static int64_t choose(const struct joining *j, int64_t wanted, int64_t old, bool is_cut) {
    if (is_cut && (!j->may_cut || wanted == LIMIT_UNSAID))
        return old;
    return wanted < 0 ? LIMIT_UNSAID : wanted;
}

static bool join_tenant(const struct joining *j, struct str tenant, struct term_list *out,
                        struct status *st) {
    struct term wanted = find(j->wanted, tenant), old = find(j->old, tenant);
    struct policy before = policy_in(j->old, j->store, tenant);
    struct policy after = overlay(wanted, inherited(out, j->store, tenant));
    struct term term = {
        tenant, choose(j, wanted.age, old.age, limit_keeps_more(before.age, after.age)),
        choose(j, wanted.size, old.size, limit_keeps_more(before.size, after.size))};
    return (term.age < 0 && term.size < 0) || vec_push(out, term, st);
}

/* In the order of the tenants, so that the defaults are settled first. */
static bool join(struct joining j, struct term_list *out, struct status *st) {
    for (size_t w = 0, o = 0; w < j.wanted->len || o < j.old->len;) {
        int order = w == j.wanted->len ? 1
                    : o == j.old->len  ? -1
                                       : compare_terms(&j.wanted->at[w], &j.old->at[o]);
        if (!join_tenant(&j, order < 0 ? j.wanted->at[w].tenant : j.old->at[o].tenant, out, st))
            return false;
        w += order <= 0;
        o += order >= 0;
    }
    return true;
}

static bool is_cut(const struct term_list *old, const struct term_list *next, struct policy store) {
    for (size_t i = 0; i < old->len + next->len; i++) {
        struct str tenant = i < old->len ? old->at[i].tenant : next->at[i - old->len].tenant;
        if (policy_keeps_more(policy_in(old, store, tenant), policy_in(next, store, tenant)))
            return true;
    }
    return false;
}

/* Whether it went for the last cut, and not in the course of time. */
static bool is_victim(struct terms_basis from, const struct aside *aside) {
    const struct block_meta *block = &aside->meta;
    struct policy now = policy_in(&from.terms->now, from.store, block->tenant);
    struct policy former = policy_in(&from.terms->former, from.store, block->tenant);
    if (aside->reason == ASIDE_EVICTED)
        return limit_keeps_more(former.size, now.size) && block->created < from.terms->cut_at;
    return aside->reason == ASIDE_EXPIRED && limit_keeps_more(former.age, now.age) &&
           block->times.max < from.terms->cut_at - now.age;
}

static bool has_victims(struct terms_basis from) {
    for (size_t i = 0; i < from.asides->len; i++)
        if (is_victim(from, &from.asides->at[i]))
            return true;
    return false;
}

/* The terms before the last cut, wherever they kept more, if the trash still has blocks that went
 * for that cut. Otherwise the present terms. manifest_age_before_cut is the same for the store. */
static bool join_former(struct terms_basis from, struct term_list *out, struct status *st) {
    const struct terms *old = from.terms;
    return join((struct joining){&old->now, has_victims(from) ? &old->former : &old->now,
                                 from.store, false},
                out, st);
}

static size_t place_of_file(const struct terms *terms, uint64_t checksum) {
    size_t place = 0;
    while (place < terms->file_count && terms->files[place] != checksum)
        place++;
    return place;
}

static void note_file(struct terms *terms, uint64_t checksum) {
    size_t place = place_of_file(terms, checksum);
    if (place == TERMS_FILES)
        place--;
    else if (place == terms->file_count)
        terms->file_count++;
    memmove(terms->files + 1, terms->files, place * sizeof *terms->files);
    terms->files[0] = checksum;
}

static bool list_wanted(const struct limits *limits, struct term_list *out, struct status *st) {
    for (const struct tenant_limits *own = limits->at; own < limits->at + limits->len; own++)
        if (!vec_push(out, ((struct term){own->tenant, own->retention, own->retention_size}), st))
            return false;
    return true;
}

bool terms_grant(struct terms_basis from, struct terms_wish wish, struct buf *out,
                 struct status *st) {
    const struct terms *old = from.terms;
    size_t place = place_of_file(old, wish.limits->checksum);
    bool is_new = place == old->file_count || (wish.is_edit && place);
    struct term_list wanted = {0}, now = {0}, former = {0};
    struct terms next = *old;
    bool ok = list_wanted(wish.limits, &wanted, st) &&
              join((struct joining){&wanted, &old->now, from.store, is_new}, &now, st);
    next.now = now;
    if (is_new)
        note_file(&next, wish.limits->checksum);
    if (ok && is_cut(&old->now, &now, from.store)) {
        ok = join_former(from, &former, st);
        next.former = former;
        next.cut_at = clock_unix();
    }
    ok = ok && encode_if_changed(old, &next, out, st);
    vec_release(&wanted);
    vec_release(&now);
    vec_release(&former);
    return ok;
}

bool terms_restore(struct terms_basis from, struct buf *out, struct status *st) {
    if (!has_victims(from))
        return true;
    struct terms next = *from.terms;
    next.now = next.former = (struct term_list){0};
    next.cut_at = 0;
    bool ok = join_former(from, &next.now, st) && encode_if_changed(from.terms, &next, out, st);
    vec_release(&next.now);
    return ok;
}

static struct term wanted_term(const struct limits *limits, struct str tenant) {
    const struct tenant_limits *own = limits_of(limits, tenant);
    return (struct term){tenant, own->retention, own->retention_size};
}

static void tell_if_excess(const struct terms *terms, struct policy store,
                           const struct limits *limits, struct str tenant) {
    static struct log_limit budget;
    struct policy defaults =
        overlay(wanted_term(limits, STR("")), (struct policy){.age = store.age});
    struct policy kept = terms_policy(terms, store, tenant);
    if (policy_keeps_more(kept, overlay(wanted_term(limits, tenant), defaults)) &&
        log_allowed(&budget))
        log_warn(
            "the store keeps more than the limits file says; to keep less, set the tenant's "
            "retention and retention_size, or `default`, in a version that the store has not had",
            LOG_STR("tenant", tenant.len ? tenant : STR("(defaults)")),
            LOG_NUMBER("seconds", kept.age / CLOCK_SECOND), LOG_NUMBER("bytes", kept.size));
}

void terms_tell_of_excess(const struct terms *terms, struct policy store,
                          const struct limits *limits) {
    for (size_t i = 0; i < limits->len; i++)
        tell_if_excess(terms, store, limits, limits->at[i].tenant);
    for (size_t i = 0; i < terms->now.len; i++)
        if (!str_equal(limits_of(limits, terms->now.at[i].tenant)->tenant, terms->now.at[i].tenant))
            tell_if_excess(terms, store, limits, terms->now.at[i].tenant);
}

void terms_tell_of_shortfall(const struct terms *terms, int64_t age) {
    static struct log_limit budget;
    for (size_t i = 0; i < terms->now.len; i++) {
        const struct term *term = &terms->now.at[i];
        if (term->age > 0 && limit_keeps_more(age, term->age) && log_allowed(&budget))
            log_warn("the store keeps less than --retention, as a limits file once said; to end "
                     "that, start once with a --limits-file of {}",
                     LOG_STR("tenant", term->tenant.len ? term->tenant : STR("(defaults)")),
                     LOG_NUMBER("seconds", term->age / CLOCK_SECOND));
    }
}
