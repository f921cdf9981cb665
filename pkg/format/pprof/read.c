#include <inttypes.h>

#include "pkg/base/size.h"
#include "pkg/codec/gzip.h"
#include "pkg/format/pprof/pprof.h"
#include "pkg/format/pprof/reader.h"
#include "pkg/format/quirks.h"

static bool has_right_type(const struct wire_field *field) {
    if (field->number >= PPROF_FIELDS)
        return true;
    if (field->number <= PPROF_STRING || field->number == PPROF_PERIOD_TYPE)
        return field->type == WIRE_BYTES;
    return field->type == WIRE_VARINT || field->number == PPROF_COMMENT; /* which may be packed */
}

/* Another writer may mean something else by the field's number. */
static double divisor_of(const struct wire_field *field) {
    double value;
    memcpy(&value, &field->value, sizeof value);
    return field->type == WIRE_FIXED64 && value >= 1e-9 && value <= 1e18 ? value : 0;
}

static bool take_field(struct pprof_reader *reader, const struct wire_field *field,
                       struct status *st) {
    struct profile *profile = reader->profile;
    switch (field->number) {
    case PPROF_SAMPLE:
        reader->sample_bytes += field->bytes.len;
        return vec_push(&reader->records[PPROF_SAMPLE], field->bytes, st);
    case PPROF_SAMPLE_TYPE:
    case PPROF_MAPPING:
    case PPROF_LOCATION:
    case PPROF_FUNCTION:
    case PPROF_STRING:
        return vec_push(&reader->records[field->number], field->bytes, st);
    case PPROF_DROP_FRAMES:
        reader->drop_frames = field->value;
        return true;
    case PPROF_KEEP_FRAMES:
        reader->keep_frames = field->value;
        return true;
    case PPROF_TIME:
        profile->time = (int64_t)field->value;
        return true;
    case PPROF_DURATION:
        profile->duration = (int64_t)field->value;
        return true;
    case PPROF_DIVISOR:
        profile->divisor = divisor_of(field);
        return true;
    case PPROF_PERIOD_TYPE:
        reader->period_type = field->bytes;
        return true;
    case PPROF_PERIOD:
        profile->period = (int64_t)field->value;
        return true;
    case PPROF_DEFAULT_TYPE:
        reader->default_type = field->value;
        return true;
    default:
        return true;
    }
}

enum { TYPICAL_RECORD = 32, TYPICAL_COUNT = 2048 }; /* to size a list before it grows */

/* Records of one kind mostly come in a row. Takes those that follow one of field `number`. */
static bool take_row(struct pprof_reader *reader, size_t number, struct cursor *c,
                     struct status *st) {
    struct pprof_records *records = &reader->records[number];
    if (records->len == 1 && number != PPROF_SAMPLE_TYPE && number != PPROF_MAPPING &&
        !vec_reserve(records, size_min(c->left / TYPICAL_RECORD, TYPICAL_COUNT), st))
        return false;
    struct cursor rest = *c;
    size_t bytes = 0;
    do {
        if (!vec_reserve(records, 1, st))
            return false;
        struct str *out = records->at + records->len, *end = records->at + records->cap;
        for (; out < end && pprof_take_bytes(&rest, number, out); out++)
            bytes += out->len;
        records->len = (size_t)(out - records->at);
    } while (records->len == records->cap);
    reader->sample_bytes += number == PPROF_SAMPLE ? bytes : 0;
    *c = rest;
    return true;
}

static bool split_records(struct pprof_reader *reader, struct str bytes, struct status *st) {
    struct cursor c = cursor_over(bytes);
    struct wire_field field;
    while (pprof_next(&c, &field)) {
        if (!has_right_type(&field))
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "field %u has the wrong wire type: it is damaged, or is not a pprof",
                               field.number);
        if (!take_field(reader, &field, st))
            return false;
        if (field.number <= PPROF_STRING && !take_row(reader, field.number, &c, st))
            return false;
    }
    return !c.left || status_fail(st, STATUS_INVALID_ARGUMENT,
                                  "it is cut off or damaged at byte %zu of %zu, or is not a pprof",
                                  bytes.len - c.left, bytes.len);
}

/* The stretch from the first string to the last is all that the profile keeps of its input. */
static bool keep_strings(struct pprof_reader *reader, struct status *st) {
    struct profile *profile = reader->profile;
    const struct pprof_records *strings = &reader->records[PPROF_STRING];
    if (!strings->len)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "it has no string table: it may have been cut off");
    struct str first = strings->at[0], last = strings->at[strings->len - 1];
    if (first.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "its string table does not start with the empty string");
    size_t len = (size_t)(last.ptr - first.ptr) + last.len;
    if (!buf_reserve(&profile->source, len))
        return buf_ok(&profile->source, st);
    buf_add(&profile->source, first.ptr, len);
    const char *kept = profile->source.ptr;
    for (size_t i = 0; i < strings->len; i++)
        strings->at[i].ptr = kept + (strings->at[i].ptr - first.ptr);
    vec_release(&profile->strings);
    profile->strings.at = strings->at;
    profile->strings.len = strings->len;
    profile->strings.cap = strings->cap;
    reader->records[PPROF_STRING] = (struct pprof_records){0};
    return true;
}

static bool read_type(const struct profile *profile, struct str record, struct value_type *type,
                      struct status *st) {
    uint64_t numbers[PPROF_TYPE_FIELDS] = {0};
    if (!pprof_numbers(record, numbers, COUNT_OF(numbers)))
        return pprof_malformed(st);
    return pprof_string(profile, numbers[PPROF_TYPE_NAME], &type->type, st) &&
           pprof_string(profile, numbers[PPROF_TYPE_UNIT], &type->unit, st);
}

static size_t type_length(const struct profile *profile, struct value_type type) {
    return profile_str(profile, type.type).len + profile_str(profile, type.unit).len;
}

/* Each sample type gives a profile type, which may repeat the name of any other. */
static bool check_type_lengths(const struct profile *profile, size_t file_size, struct status *st) {
    enum { FACTOR = 16 };
    uint64_t longest = type_length(profile, profile->period_type);
    for (size_t i = 0; i < profile->types.len; i++)
        if (type_length(profile, profile->types.at[i]) > longest)
            longest = type_length(profile, profile->types.at[i]);
    return longest * profile->types.len / FACTOR <= file_size ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "its %zu sample types, with names of up to %" PRIu64
                       " bytes, come to more than %d times its size",
                       profile->types.len, longest, FACTOR);
}

static bool read_types(struct pprof_reader *reader, size_t file_size, struct status *st) {
    struct profile *profile = reader->profile;
    const struct pprof_records *records = &reader->records[PPROF_SAMPLE_TYPE];
    if (!records->len)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "it has no sample types");
    if (!vec_resize(&profile->types, records->len, st))
        return false;
    for (size_t i = 0; i < records->len; i++) {
        if (!read_type(profile, records->at[i], &profile->types.at[i], st))
            return status_wrap(st, "sample type %zu", i + 1);
        struct str *name = &profile->strings.at[profile->types.at[i].type];
        *name = quirks_dotnet_type_name(*name);
    }
    if (!read_type(profile, reader->period_type, &profile->period_type, st))
        return status_wrap(st, "the period type");
    if (!check_type_lengths(profile, file_size, st))
        return false;
    /* Some writers give the type's position here. What names no type is no default. */
    if (reader->default_type < profile->strings.len)
        for (size_t i = 0; i < profile->types.len; i++)
            if (str_equal(profile_str(profile, profile->types.at[i].type),
                          profile_str(profile, (uint32_t)reader->default_type)))
                profile->default_type = profile->types.at[i].type;
    return true;
}

static bool decode(struct str bytes, struct overdraft *overdraft, struct profile *profile,
                   struct status *st) {
    if (!bytes.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "it is empty");
    /* Every item takes a byte or more, so this keeps all indexes within 32 bits. */
    if (bytes.len >= UINT32_MAX)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "it is larger than protobuf allows");
    struct pprof_reader reader = {
        .profile = profile, .overdraft = overdraft, .end = (const uint8_t *)bytes.ptr + bytes.len};
    bool ok = split_records(&reader, bytes, st) && keep_strings(&reader, st) &&
              read_types(&reader, bytes.len, st) && pprof_read_symbols(&reader, st) &&
              pprof_read_samples(&reader, st) && pprof_prune(&reader, st);
    for (size_t i = 0; i < COUNT_OF(reader.records); i++)
        vec_release(&reader.records[i]);
    pprof_ids_release(&reader.mappings);
    pprof_ids_release(&reader.functions);
    pprof_ids_release(&reader.locations);
    return ok;
}

bool pprof_read(struct str bytes, size_t max_bytes, struct profile *profile, struct status *st) {
    return pprof_read_shared(bytes, max_bytes, NULL, profile, st);
}

bool pprof_read_shared(struct str bytes, size_t max_bytes, struct overdraft *overdraft,
                       struct profile *profile, struct status *st) {
    size_t limit = max_bytes ? max_bytes : SIZE_MAX;
    if (!gzip_detect(bytes))
        return bytes.len <= limit ? decode(bytes, overdraft, profile, st)
                                  : status_fail(st, STATUS_OUT_OF_RANGE, "too large");
    struct buf expanded = {0};
    bool ok = gzip_expand(bytes, limit, &expanded, st) &&
              decode(buf_view(&expanded), overdraft, profile, st);
    buf_release(&expanded);
    return ok;
}

/* Decides at the first record that neither text nor OTLP could hold, so that a file that is cut off
 * or damaged after it gets this reader's account of the fault. */
static bool detect(struct str bytes) {
    struct cursor c = cursor_over(bytes);
    struct wire_field field;
    while (wire_next(&c, &field) && field.number < PPROF_FIELDS && has_right_type(&field)) {
        if (field.number == PPROF_STRING)
            return !field.bytes.len;
        if (field.type != WIRE_BYTES || field.number == PPROF_SAMPLE ||
            field.number == PPROF_COMMENT || !field.bytes.len)
            continue;
        uint64_t numbers[PPROF_TYPE_FIELDS] = {0};
        return pprof_numbers(field.bytes, numbers, COUNT_OF(numbers)) && (numbers[1] || numbers[2]);
    }
    return false;
}

static bool read_file(struct str bytes, const struct format_options *options,
                      struct format_result *out, struct status *st) {
    (void)options;
    struct profile *profile = profile_list_add(&out->profiles, st);
    return profile && decode(bytes, NULL, profile, st);
}

const struct format format_pprof = {
    .name = "pprof",
    .has_pprof_types = true,
    .detect = detect,
    .read = read_file,
};
