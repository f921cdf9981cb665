/* A write has two phases. First each item is prepared, on the pool: checked, normalised and split
 * into rows. Then one call to the store takes the rows of all of them.
 *
 * - Nothing is stored unless every item was prepared, so a request counts whole or not at all.
 *   Only ingest_write_sound leaves out the messages that have a fault.
 * - While they are prepared, items share only the budget of spend.h and the overdraft.
 * - A profile's ID follows from its tenant, time, labels and content, so the store knows a retry.
 */
#include "ingest/ingest.h"

#include "ingest/check.h"
#include "ingest/golang/golang.h"
#include "ingest/normalize.h"
#include "ingest/quota.h"
#include "ingest/rows.h"
#include "ingest/series.h"
#include "ingest/spend.h"
#include "pkg/base/clock.h"
#include "tenant/quotas.h"

struct batch {
    const struct ingester *ingester;
    struct str tenant;
    struct ingest_item *items;
    size_t count;
    struct ingest_rejects *rejects;     /* NULL if it is stored whole or not at all */
    const struct tenant_limits *limits; /* NULL without a file */
    struct prepared *prepared;
    struct store_profile *profiles;
    bool *failed;
    _Atomic uint64_t spent;
    struct overdraft overdraft;
};

static bool list_types(struct prepared *item, struct str only, struct status *st) {
    const struct profile *profile = item->profile;
    for (uint32_t i = 0; i < profile->types.len; i++) {
        if (only.len && !str_equal(profile_str(profile, profile->types.at[i].type), only))
            continue;
        if (!vec_push(&item->types, i, st))
            return false;
    }
    return true;
}

/* Lists the samples that have a value. *negative is whether any is below zero. */
static uint32_t *list_samples(struct prepared *item, bool *negative, struct status *st) {
    const struct profile *profile = item->profile;
    uint32_t *samples = arena_array(&item->arena, profile->samples.len, sizeof *samples, st);
    if (!samples)
        return NULL;
    size_t count = 0;
    int64_t all_bits = 0;
    for (size_t i = 0; i < profile->samples.len; i++) {
        int64_t bits = 0;
        for (size_t type = 0; type < item->types.len; type++)
            bits |= profile->values.at[i * profile->types.len + item->types.at[type]];
        if (bits)
            samples[count++] = (uint32_t)i;
        all_bits |= bits;
    }
    item->report =
        (struct ingest_report){.samples = count, .dropped_bad_location = profile->dropped_samples};
    *negative = all_bits < 0;
    return samples;
}

static bool apply_go_fixes(struct prepared *item, struct status *st) {
    struct golang_repairs repairs;
    if (!item->ingester->go_fixes || !golang_detect(item->profile, item->spy))
        return true;
    if (!golang_remove_shapes(item->profile, st) ||
        !golang_repair(item->profile, item->ingester->limits.frames, &item->callers, &repairs, st))
        return false;
    item->report.stacks_cut = repairs.cut;
    item->report.stacks_repaired = repairs.repaired;
    return true;
}

/* The ID is a UUID of version 8, the version for schemes that an application defines. */
static bool derive_id(const struct prepared *item, struct hash128 content, struct hash128 *id,
                      struct status *st) {
    struct buf key = {0};
    buf_sized(&key, item->tenant);
    buf_u64le(&key, (uint64_t)item->profile->time);
    buf_add(&key, content.bytes, sizeof content.bytes);
    for (size_t i = 0; i < item->labels.len; i++) {
        buf_sized(&key, item->labels.at[i].name);
        buf_sized(&key, item->labels.at[i].value);
    }
    buf_str(&key, item->session); /* which also covers the labels that rules dropped */
    bool ok = buf_ok(&key, st);
    *id = hash_digest(buf_view(&key));
    id->bytes[6] = (id->bytes[6] & 0x0f) | 0x80;
    id->bytes[8] = (id->bytes[8] & 0x3f) | 0x80;
    buf_release(&key);
    return ok;
}

static bool prepare(const struct ingest_item *from, struct prepared *item,
                    struct store_profile *out, struct status *st) {
    struct profile *profile = item->profile;
    struct hash128 content = from->content;
    if (profile->time <= 0) {
        profile->time = clock_unix();
        hash_random(&content, sizeof content); /* nothing tells a retry from the next profile */
    }
    if (!check_sizes(item, st) || !check_times(item, st) || !normalize_strings(profile, st) ||
        !check_types(item, from->format, st) || !list_types(item, from->only_type, st))
        return false;
    bool negative;
    const uint32_t *samples = list_samples(item, &negative, st);
    if (!samples)
        return false;
    if (!item->types.len)
        return true;
    if (!series_common_labels(item, from->labels, st) || !apply_go_fixes(item, st) ||
        !normalize_symbols(item, st) ||
        !rows_build(item, samples, item->report.samples, negative, st))
        return false;
    if (ingest_report_is_loss(&item->report)) /* it must not be stored as a zero */
        return true;
    *out = (struct store_profile){.profile = profile,
                                  .spans = item->spans,
                                  .callers = &item->callers,
                                  .rows = item->rows.at,
                                  .row_count = item->rows.len};
    return derive_id(item, content, &out->id, st);
}

/* Keeps a fault that concerns only this item for judge_message, if the request may be stored
 * without the item. */
static bool keep_fault(const struct batch *batch, struct prepared *item, struct status *st) {
    if (!batch->rejects || st->code != STATUS_INVALID_ARGUMENT || spend_is_over(item) ||
        overdraft_is_over(item->overdraft))
        return false;
    item->fault = arena_new(&item->arena, struct status, st);
    if (item->fault)
        *item->fault = *st;
    return item->fault;
}

static bool prepare_task(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    struct batch *batch = arg;
    struct prepared *item = &batch->prepared[i];
    batch->failed[i] =
        !prepare(&batch->items[i], item, &batch->profiles[i], st) && !keep_fault(batch, item, st);
    return !batch->failed[i];
}

/* For metrics and the log. It works on an item whose labels were never checked, too. */
static struct str service_of(const struct ingest_item *item) {
    struct str service = labels_get(item->labels, STR(LABEL_SERVICE));
    return service.len ? service : profile_own_label(item->profile, LABEL_SERVICE);
}

static bool prepare_all(struct batch *batch, struct status *st) {
    if (pool_for(batch->ingester->pool, batch->count, prepare_task, batch, st))
        return true;
    size_t i = 0;
    while (i < batch->count - 1 && !batch->failed[i])
        i++;
    if (batch->count > 1 && !batch->rejects)
        status_prefix(st, "profile %zu of %zu", i + 1, batch->count);
    return ingest_refuse(batch->ingester, batch->tenant, service_of(&batch->items[i]),
                         batch->prepared[i].refusal, st);
}

/* Whether the items from `first` up to `end` have samples, of which none can be kept. */
static bool are_lost(const struct batch *batch, size_t first, size_t end, struct status *st) {
    struct ingest_report sum = {0};
    for (size_t i = first; i < end; i++)
        ingest_report_add(&sum, &batch->prepared[i].report);
    return ingest_report_is_loss(&sum) && !ingest_report_refuse(&sum, st);
}

void ingest_reject(const struct ingester *ingester, struct str tenant, struct str service,
                   enum ingest_refusal reason, struct ingest_rejects *rejects,
                   struct status *cause) {
    (void)ingest_refuse(ingester, tenant, service, reason, cause);
    if (!rejects->count++)
        rejects->first = *cause;
}

static bool take_series(const struct batch *batch, size_t first, size_t end, struct status *st) {
    return !batch->limits || quota_take_series(batch->ingester, batch->limits, batch->tenant,
                                               &batch->profiles[first], end - first, st);
}

/* Marks the items of one message as failed, if any has a fault or their series do not fit. It fails
 * only for want of memory. */
static bool judge_message(struct batch *batch, size_t first, size_t end, struct status *st) {
    size_t bad = first;
    while (bad < end - 1 && !batch->prepared[bad].fault)
        bad++;
    const struct prepared *item = &batch->prepared[bad];
    struct status cause;
    enum ingest_refusal reason = item->fault ? item->refusal : INGEST_MALFORMED;
    if (item->fault) {
        cause = *item->fault;
    } else if (!are_lost(batch, first, end, &cause)) {
        if (take_series(batch, first, end, &cause))
            return true;
        reason = INGEST_OVER_QUOTA;
    }
    if (cause.code == STATUS_RESOURCE_EXHAUSTED) {
        *st = cause;
        return ingest_refuse(batch->ingester, batch->tenant, service_of(&batch->items[bad]),
                             INGEST_UNAVAILABLE, st);
    }
    status_prefix(&cause, "profile %u", batch->items[first].message);
    ingest_reject(batch->ingester, batch->tenant, service_of(&batch->items[bad]), reason,
                  batch->rejects, &cause);
    for (size_t i = first; i < end; i++)
        batch->failed[i] = true;
    return true;
}

static bool judge_whole(struct batch *batch, struct status *st) {
    enum ingest_refusal reason = INGEST_MALFORMED;
    if (batch->ingester->for_files || !are_lost(batch, 0, batch->count, st)) {
        if (take_series(batch, 0, batch->count, st))
            return true;
        reason = INGEST_OVER_QUOTA;
    }
    return ingest_refuse(batch->ingester, batch->tenant, service_of(&batch->items[0]), reason, st);
}

static bool judge(struct batch *batch, struct status *st) {
    if (!batch->rejects)
        return judge_whole(batch, st);
    bool any_sound = false;
    for (size_t first = 0, end = 0; first < batch->count; first = end) {
        while (end < batch->count && batch->items[end].message == batch->items[first].message)
            end++;
        if (!judge_message(batch, first, end, st))
            return false;
        any_sound |= !batch->failed[first];
    }
    if (!any_sound)
        *st = batch->rejects->first;
    return any_sound;
}

static bool store_rows(struct batch *batch, struct status *st) {
    size_t filled = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (batch->profiles[i].row_count && !batch->failed[i])
            batch->profiles[filled++] = batch->profiles[i];
    if (!filled || store_write(batch->ingester->store, batch->tenant, batch->profiles, filled, st))
        return true;
    return ingest_refuse(batch->ingester, batch->tenant, service_of(&batch->items[0]),
                         st->code == STATUS_OUT_OF_RANGE ? INGEST_TOO_HEAVY : INGEST_MALFORMED, st);
}

static const struct label_rules *rules_of(const struct tenant_limits *own) {
    return own && (own->rules.drop_count || own->rules.renames.len) ? &own->rules : NULL;
}

static bool write_batch(struct batch *batch, struct ingest_report *report, struct status *st) {
    struct arena arena = {0};
    size_t count = batch->count;
    batch->prepared = arena_array(&arena, count, sizeof *batch->prepared, st);
    batch->profiles = arena_array(&arena, count, sizeof *batch->profiles, st);
    batch->failed = arena_array(&arena, count, sizeof *batch->failed, st);
    if (!batch->prepared || !batch->profiles || !batch->failed) {
        arena_release(&arena);
        return ingest_refuse(batch->ingester, batch->tenant, service_of(&batch->items[0]),
                             INGEST_UNAVAILABLE, st);
    }
    struct limits *limits = batch->ingester->quotas ? quotas_limits(batch->ingester->quotas) : NULL;
    batch->limits = limits ? limits_of(limits, batch->tenant) : NULL;
    for (size_t i = 0; i < count; i++)
        batch->prepared[i] = (struct prepared){.ingester = batch->ingester,
                                               .tenant = batch->tenant,
                                               .rules = rules_of(batch->limits),
                                               .spent = &batch->spent,
                                               .overdraft = &batch->overdraft,
                                               .profile = batch->items[i].profile};
    bool ok = prepare_all(batch, st) && judge(batch, st) && store_rows(batch, st);
    for (size_t i = 0; i < count; i++) {
        struct prepared *item = &batch->prepared[i];
        if (ok && !batch->failed[i] && !batch->ingester->for_files)
            account_accepted(service_of(&batch->items[i]), &item->report);
        if (ok && report)
            ingest_report_add(report, &item->report);
        vec_release(&item->types);
        vec_release(&item->rows);
        shared_callers_release(&item->callers);
        arena_release(&item->arena);
    }
    limits_release(limits);
    arena_release(&arena);
    return ok;
}

bool ingest_write(const struct ingester *ingester, struct str tenant, struct ingest_item *items,
                  size_t count, struct ingest_report *report, struct status *st) {
    struct batch batch = {.ingester = ingester, .tenant = tenant, .items = items, .count = count};
    return !count || write_batch(&batch, report, st);
}

bool ingest_write_sound(const struct ingester *ingester, struct str tenant,
                        struct ingest_item *items, size_t count, struct ingest_rejects *rejects,
                        struct status *st) {
    struct batch batch = {
        .ingester = ingester, .tenant = tenant, .items = items, .count = count, .rejects = rejects};
    if (count)
        return write_batch(&batch, NULL, st);
    if (rejects->count)
        *st = rejects->first;
    return !rejects->count;
}
