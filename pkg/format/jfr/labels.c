#include "pkg/format/jfr/labels.h"

#include <inttypes.h>
#include <stdio.h>

#include "pkg/format/jfr/labels.pb.h"
#include "pkg/format/nano.h"

/* Each span gets a copy of its context's labels, so a context cannot be of any size. */
enum { MAX_CONTEXT_LABELS = 1024 };

static bool read_string(struct str bytes, struct jfr_snapshot *out, struct status *st) {
    struct nano nano = {.st = st};
    struct str text = {0};
    jfr_StringEntry entry = {.text = NANO_BYTES(&nano, &text)};
    uint32_t index;
    if (!nano_decode(&nano, bytes, jfr_StringEntry_fields, &entry, "a string") ||
        !numtab_intern(&out->string_ids, (uint64_t)entry.id, &index, st) ||
        !vec_resize(&out->strings, out->string_ids.len, st))
        return false;
    out->strings.at[index] = text;
    return true;
}

/* A label whose name or value is missing is empty, and so no label. */
static bool read_label(struct str bytes, struct jfr_snapshot *out, struct status *st) {
    struct nano nano = {.st = st};
    jfr_LabelEntry entry = {0};
    struct profile_label label;
    if (!nano_decode(&nano, bytes, jfr_LabelEntry_fields, &entry, "a label"))
        return false;
    return !numtab_find(&out->string_ids, (uint64_t)entry.name, &label.name) ||
           !numtab_find(&out->string_ids, (uint64_t)entry.value, &label.value) ||
           vec_push(&out->labels, label, st);
}

static bool read_context(struct str bytes, struct jfr_snapshot *out, struct status *st) {
    struct nano nano = {.st = st};
    struct nano_list labels = {0};
    jfr_ContextEntry entry = {.context.labels = NANO_LIST(&nano, &labels)};
    size_t first = out->labels.len;
    uint32_t index;
    bool ok = false;
    if (!nano_decode(&nano, bytes, jfr_ContextEntry_fields, &entry, "a context"))
        goto done;
    if (labels.len > MAX_CONTEXT_LABELS) {
        status_set(st, STATUS_INVALID_ARGUMENT, "a context has %zu labels; the limit is %d",
                   labels.len, MAX_CONTEXT_LABELS);
        goto done;
    }
    for (size_t i = 0; i < labels.len; i++)
        if (!read_label(labels.at[i], out, st))
            goto done;
    if (!numtab_intern(&out->context_ids, (uint64_t)entry.id, &index, st) ||
        !vec_resize(&out->contexts, out->context_ids.len, st))
        goto done;
    out->contexts.at[index] = (struct jfr_label_run){first, out->labels.len - first};
    ok = true;
done:
    vec_release(&labels);
    return ok;
}

bool jfr_snapshot_read(struct str bytes, struct jfr_snapshot *out, struct status *st) {
    struct nano nano = {.st = st};
    struct nano_list contexts = {0}, strings = {0};
    jfr_LabelsSnapshot snapshot = {.contexts = NANO_LIST(&nano, &contexts),
                                   .strings = NANO_LIST(&nano, &strings)};
    bool ok = nano_decode(&nano, bytes, jfr_LabelsSnapshot_fields, &snapshot, "the message");
    for (size_t i = 0; ok && i < strings.len; i++)
        ok = read_string(strings.at[i], out, st);
    for (size_t i = 0; ok && i < contexts.len; i++)
        ok = read_context(contexts.at[i], out, st);
    vec_release(&contexts);
    vec_release(&strings);
    return ok || status_wrap(st, "JFR labels");
}

void jfr_snapshot_release(struct jfr_snapshot *snapshot) {
    numtab_release(&snapshot->string_ids);
    numtab_release(&snapshot->context_ids);
    vec_release(&snapshot->strings);
    vec_release(&snapshot->contexts);
    vec_release(&snapshot->labels);
}

struct labeller {
    const struct jfr_snapshot *snapshot;
    struct profile *profile;
    struct ids *copies;
    struct sample *sample;
};

static bool copy_string(const struct labeller *l, uint32_t *string, struct status *st) {
    uint32_t *copy = &l->copies->at[*string];
    if (!*copy && !profile_add_string(l->profile, l->snapshot->strings.at[*string], copy, st))
        return false;
    *string = *copy;
    return true;
}

static bool append(const struct labeller *l, struct profile_label label, struct status *st) {
    if (l->profile->labels.len >= UINT32_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a profile has more than 2^32 labels");
    l->sample->first_label = (uint32_t)l->profile->labels.len - l->sample->label_count++;
    return vec_push(&l->profile->labels, label, st);
}

/* Replaces a label of that name from the snapshot. */
static bool set(const struct labeller *l, struct str name, uint32_t value, struct status *st) {
    struct profile_label label = {.value = value};
    if (!profile_add_string(l->profile, name, &label.name, st))
        return false;
    for (uint32_t i = 0; i < l->sample->label_count; i++) {
        struct profile_label *known = &l->profile->labels.at[l->sample->first_label + i];
        if (known->name == label.name) {
            *known = label;
            return true;
        }
    }
    return append(l, label, st);
}

static bool set_id(const struct labeller *l, struct str name, const uint64_t *words, size_t count,
                   struct status *st) {
    char hex[2 * 16 + 1];
    uint32_t value;
    for (size_t i = 0; i < count; i++)
        (void)snprintf(hex + 16 * i, 16 + 1, "%016" PRIx64, words[i]);
    return profile_add_string(l->profile, str_from(hex), &value, st) && set(l, name, value, st);
}

static bool add_context(const struct labeller *l, struct jfr_label_run run, struct status *st) {
    for (size_t i = 0; i < run.count; i++) {
        struct profile_label label = l->snapshot->labels.at[run.first + i];
        if (!copy_string(l, &label.name, st) || !copy_string(l, &label.value, st) ||
            !append(l, label, st))
            return false;
    }
    return true;
}

bool jfr_add_labels(const struct jfr_snapshot *snapshot, const struct jfr_context *context,
                    struct profile *profile, struct ids *copies, struct sample *sample,
                    struct status *st) {
    const struct labeller l = {snapshot, profile, copies, sample};
    const uint64_t trace[] = {context->trace_high, context->trace_low};
    uint32_t index;
    if (!vec_resize(copies, snapshot->strings.len, st))
        return false;
    if (context->id && numtab_find(&snapshot->context_ids, context->id, &index) &&
        !add_context(&l, snapshot->contexts.at[index], st))
        return false;
    if (context->span_name && numtab_find(&snapshot->string_ids, context->span_name, &index)) {
        if (!copy_string(&l, &index, st) || !set(&l, STR("span_name"), index, st))
            return false;
    }
    if (context->span_id && !set_id(&l, STR("profile_id"), &context->span_id, 1, st))
        return false;
    if (!trace[0] && !trace[1])
        return true;
    return set_id(&l, STR("trace_id"), trace, 2, st);
}
