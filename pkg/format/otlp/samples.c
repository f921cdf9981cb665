#include "pkg/format/otlp/samples.h"

#include "pkg/codec/wire.h"
#include "pkg/format/otlp/otlp.pb.h"
#include "pkg/format/otlp/outputs.h"

struct converter {
    struct otlp_dictionary *dictionary;
    struct otlp_outputs outputs;
    struct str service; /* of samples that name none */
    int64_t scale;      /* what a value of 1 is stored as */
    int64_t total;

    /* Of the sample in hand. */
    struct nano_numbers attribute_indexes, values;
    struct otlp_attributes attributes;
    struct ids parts; /* of each timestamp; empty if the profile has one part */
};

/* What a Sample says, besides the lists that the converter holds. */
struct sample_fields {
    int32_t stack_index, link_index;
    size_t timestamps; /* how many */
    struct str service;
};

/* As in Pyroscope, a type is named after its period type. */
static bool choose_type(struct converter *c, const otlp_Profile *h, struct status *st) {
    struct otlp_dictionary *d = c->dictionary;
    struct profile_type *t = &c->outputs.type;
    if (!otlp_entry(d, OTLP_STRINGS, h->sample_type.type_strindex, &t->sample_type, st) ||
        !otlp_entry(d, OTLP_STRINGS, h->sample_type.unit_strindex, &t->unit, st) ||
        !otlp_entry(d, OTLP_STRINGS, h->period_type.type_strindex, &t->period_type, st) ||
        !otlp_entry(d, OTLP_STRINGS, h->period_type.unit_strindex, &t->period_unit, st))
        return false;
    c->outputs.period = h->period;
    c->scale = 1;
    t->name = t->period_type;
    if (h->period > 0 && str_is(t->sample_type, "samples") && str_is(t->unit, "count") &&
        str_is(t->period_type, "cpu") && str_is(t->period_unit, "nanoseconds")) {
        t->name = STR(OTLP_CPU_NAME);
        t->sample_type = t->period_type;
        t->unit = t->period_unit;
        c->scale = h->period;
    } else if (!t->name.len && str_is(t->sample_type, "off_cpu") &&
               str_is(t->unit, "nanoseconds")) {
        t->name = t->sample_type;
    }
    return true;
}

/* Before 1.10 a sample's values were field 2, its attributes field 3 and its link field 4, under
 * the same package name. A list where a number belongs gives that away, as does a lone number in
 * field 4 from an encoder that packs its lists, if it can be a link. */
static bool has_old_numbering(const struct converter *c, struct str bytes) {
    bool packs = false, may_link = false;
    struct wire_field field;
    for (struct cursor at = cursor_over(bytes); wire_next(&at, &field);) {
        if (field.number == otlp_Sample_link_index_tag && field.type == WIRE_BYTES)
            return true;
        packs |= field.number == otlp_Sample_attribute_indices_tag && field.type == WIRE_BYTES;
        may_link |= field.number == otlp_Sample_values_tag && field.type == WIRE_VARINT &&
                    field.value && field.value < c->dictionary->tables[OTLP_LINKS].len;
    }
    return packs && may_link;
}

static int compare_numbers(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* A sample may not have one attribute twice. This also catches the older schema, whose values are
 * read as attribute indexes and are likely to repeat. */
static bool check_distinct(struct nano_numbers *indexes, struct status *st) {
    vec_sort(indexes->at, indexes->len, sizeof *indexes->at, compare_numbers);
    for (size_t i = 1; i < indexes->len; i++)
        if (indexes->at[i] && indexes->at[i] == indexes->at[i - 1])
            return status_fail(st, STATUS_INVALID_ARGUMENT, "it has the same attribute twice");
    return true;
}

/* Fills `attributes`, but for the one that names the service. */
static bool read_attributes(struct converter *c, struct str *service, struct status *st) {
    c->attributes.len = 0;
    for (size_t i = 0; i < c->attribute_indexes.len; i++) {
        struct label attribute;
        if (!otlp_attribute(c->dictionary, (int64_t)c->attribute_indexes.at[i], &attribute, st))
            return false;
        if (!attribute.name.len || !attribute.value.len)
            continue;
        if (str_is(attribute.name, OTLP_SERVICE_KEY))
            *service = attribute.value;
        else if (!vec_push(&c->attributes, attribute, st))
            return false;
    }
    return check_distinct(&c->attribute_indexes, st);
}

/* A sample has values, timestamps that are worth 1 each, or a value for each timestamp. Values that
 * do not pair up go with the first timestamp. *used gets a bit for each part that has any. */
static bool sum_values(const struct converter *c, size_t timestamps, int64_t *sums,
                       uint32_t *used) {
    size_t count = c->values.len ? c->values.len : timestamps;
    bool overflow = false;
    for (size_t i = 0; i < count; i++) {
        uint32_t part = c->parts.len ? c->parts.at[c->parts.len == count ? i : 0] : 0;
        int64_t value = c->values.len ? (int64_t)c->values.at[i] : 1;
        overflow |= __builtin_mul_overflow(value, c->scale, &value);
        overflow |= __builtin_add_overflow(sums[part], value, &sums[part]);
        *used |= 1U << part;
    }
    return !overflow;
}

static bool add_id(struct profile *profile, struct str name, struct str id, size_t size,
                   struct sample *sample, struct status *st) {
    char hex[2 * OTLP_TRACE_ID_SIZE + 1];
    if (id.len != size)
        return true;
    str_hex((const uint8_t *)id.ptr, size, hex);
    return profile_add_label(profile, name, str_from(hex), sample, st);
}

static bool add_link(struct converter *c, int32_t index, struct profile *profile,
                     struct sample *sample, struct status *st) {
    struct nano nano = {.st = st};
    struct str bytes, trace = {0}, span = {0};
    otlp_Link link = {.trace_id = NANO_BYTES(&nano, &trace), .span_id = NANO_BYTES(&nano, &span)};
    return otlp_entry(c->dictionary, OTLP_LINKS, index, &bytes, st) &&
           nano_decode(&nano, bytes, otlp_Link_fields, &link, "a link") &&
           add_id(profile, STR("span_id"), span, OTLP_SPAN_ID_SIZE, sample, st) &&
           add_id(profile, STR("trace_id"), trace, OTLP_TRACE_ID_SIZE, sample, st);
}

static bool add_sample(struct converter *c, const struct sample_fields *from, uint32_t part,
                       int64_t value, struct status *st) {
    struct otlp_stacks *output = otlp_outputs_find(&c->outputs, from->service, part, st);
    struct sample sample;
    if (!output || !otlp_stacks_copy(output, from->stack_index, &sample, st))
        return false;
    for (size_t i = 0; i < c->attributes.len; i++)
        if (!profile_add_label(output->profile, c->attributes.at[i].name, c->attributes.at[i].value,
                               &sample, st))
            return false;
    if (from->link_index && !add_link(c, from->link_index, output->profile, &sample, st))
        return otlp_blame_version(st);
    /* The store would refuse the whole request for it. */
    if (value > 0 && __builtin_add_overflow(c->total, value, &c->total))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the profile's total overflows");
    return profile_add_sample(output->profile, sample, &value, st);
}

/* Fills `values` and `attributes`. A sample of an older schema fails here, if anywhere. */
static bool decode_sample(struct converter *c, struct str bytes, struct sample_fields *sample,
                          struct status *st) {
    c->dictionary->is_unreadable = has_old_numbering(c, bytes);
    if (c->dictionary->is_unreadable)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "its fields are in the wrong places");
    struct nano nano = {.st = st};
    otlp_Sample decoded = {.attribute_indices = NANO_VARINTS(&nano, &c->attribute_indexes),
                           .values = NANO_VARINTS(&nano, &c->values),
                           .timestamps_unix_nano = NANO_COUNT_FIXED64(&nano, &sample->timestamps)};
    c->attribute_indexes.len = c->values.len = 0;
    if (!nano_decode(&nano, bytes, otlp_Sample_fields, &decoded, "it"))
        return false;
    if (!c->values.len && !sample->timestamps)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "it has neither values nor timestamps");
    sample->stack_index = decoded.stack_index;
    sample->link_index = decoded.link_index;
    return read_attributes(c, &sample->service, st);
}

static bool read_sample(struct converter *c, struct str bytes, struct status *st) {
    struct sample_fields sample = {.service = c->service};
    if (!decode_sample(c, bytes, &sample, st))
        return otlp_blame_version(st);
    c->parts.len = 0;
    if (c->outputs.times.width && !otlp_times_of_sample(&c->outputs.times, bytes, &c->parts, st))
        return false;
    int64_t sums[OTLP_MOST_PARTS] = {0};
    uint32_t used = 0;
    if (!sum_values(c, sample.timestamps, sums, &used))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "its value overflows");
    for (uint32_t part = 0; used >> part; part++)
        if ((used >> part & 1) && !add_sample(c, &sample, part, sums[part], st))
            return false;
    return true;
}

/* Appends the profile's own attributes to those that it inherits. */
static bool take_attributes(struct converter *c, struct otlp_attributes *all, struct status *st) {
    if (!read_attributes(c, &c->service, st))
        return false;
    for (size_t i = 0; i < c->attributes.len; i++)
        if (!vec_push(all, c->attributes.at[i], st))
            return false;
    c->outputs.attributes = (struct labels){all->at, all->len};
    return true;
}

static bool read_header(struct converter *c, struct str bytes, struct otlp_attributes *attributes,
                        struct nano_list *samples, struct status *st) {
    struct nano nano = {.st = st};
    otlp_Profile header = {.samples = NANO_LIST(&nano, samples),
                           .attribute_indices = NANO_VARINTS(&nano, &c->attribute_indexes)};
    if (!nano_decode(&nano, bytes, otlp_Profile_fields, &header, "it") ||
        !take_attributes(c, attributes, st))
        return otlp_blame_version(st);
    if (!otlp_spend(c->dictionary, attributes->len, st)) /* for the search below */
        return false;
    if (labels_get(c->outputs.attributes, STR(LABEL_SERVICE)).len)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "attribute " LABEL_SERVICE " repeats the label that " OTLP_SERVICE_KEY
                           " gives");
    return choose_type(c, &header, st) &&
           otlp_times_plan(header.time_unix_nano, header.duration_nano, samples,
                           profile_type_is_level(&c->outputs.type), &c->outputs.times, st);
}

bool otlp_read_profile(struct otlp_dictionary *dictionary, struct str service,
                       struct otlp_attributes *attributes, struct str bytes,
                       struct profile_list *out, struct status *st) {
    struct nano_list samples = {0};
    struct converter c = {.dictionary = dictionary,
                          .outputs = {.dictionary = dictionary, .list = out},
                          .service = service};
    size_t inherited = attributes->len;
    bool ok = read_header(&c, bytes, attributes, &samples, st);
    if (ok && !samples.len && c.outputs.type.sample_type.len) /* it measured zero of that type */
        ok = otlp_outputs_find(&c.outputs, c.service, 0, st) != NULL;
    for (size_t i = 0; ok && i < samples.len; i++)
        ok = read_sample(&c, samples.at[i], st) || status_wrap(st, "sample %zu", i + 1);
    otlp_outputs_finish(&c.outputs);
    attributes->len = inherited;
    vec_release(&c.attribute_indexes);
    vec_release(&c.values);
    vec_release(&c.attributes);
    vec_release(&c.parts);
    vec_release(&samples);
    return ok;
}
