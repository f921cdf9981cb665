#include "pkg/format/otlp/dictionary.h"

#include <inttypes.h>

#include "pkg/codec/json.h"
#include "pkg/codec/wire.h"
#include "pkg/format/otlp/otlp.pb.h"

enum {
    BASE_BUDGET = 64 << 20,
    BUDGET_PER_BYTE = 64,
    ENTRY_COST = 16, /* besides its bytes */
};

static const char *const entry_names[OTLP_TABLE_COUNT] = {
    [OTLP_MAPPINGS] = "mapping", [OTLP_LOCATIONS] = "location", [OTLP_FUNCTIONS] = "function",
    [OTLP_LINKS] = "link",       [OTLP_STRINGS] = "string",     [OTLP_ATTRIBUTES] = "attribute",
    [OTLP_STACKS] = "stack",
};

bool otlp_blame_version(struct status *st) {
    struct status cause = *st;
    if (cause.code != STATUS_INVALID_ARGUMENT)
        return false;
    return status_fail(st, cause.code,
                       "%.300s; the sender may use an older OTLP schema, whose fields are "
                       "numbered differently: opentelemetry-proto 1.10 or later is needed",
                       cause.message);
}

bool otlp_spend(struct otlp_dictionary *dictionary, size_t bytes, struct status *st) {
    dictionary->is_unreadable = bytes + ENTRY_COST > dictionary->budget;
    if (dictionary->is_unreadable)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the profiles, each with the part of the dictionary that it uses, come "
                           "to more than %d MiB and %d times the request",
                           BASE_BUDGET >> 20, BUDGET_PER_BYTE);
    dictionary->budget -= bytes + ENTRY_COST;
    return true;
}

static bool check_index(const struct otlp_dictionary *dictionary, enum otlp_table table,
                        int64_t index, struct status *st) {
    size_t count = dictionary->tables[table].len;
    return !index || (uint64_t)index < count ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "%s index %" PRId64 " is outside the dictionary's table of %zu",
                       entry_names[table], index, count);
}

bool otlp_entry(struct otlp_dictionary *dictionary, enum otlp_table table, int64_t index,
                struct str *out, struct status *st) {
    if (!check_index(dictionary, table, index, st))
        return false;
    *out = dictionary->tables[table].len ? dictionary->tables[table].at[index] : STR("");
    return otlp_spend(dictionary, out->len, st);
}

bool otlp_attribute(struct otlp_dictionary *dictionary, int64_t index, struct label *out,
                    struct status *st) {
    if (!check_index(dictionary, OTLP_ATTRIBUTES, index, st))
        return false;
    *out = dictionary->attributes.len ? dictionary->attributes.at[index] : (struct label){0};
    return otlp_spend(dictionary, out->name.len + out->value.len, st);
}

bool otlp_copy_string(struct otlp_dictionary *dictionary, int64_t index, struct profile *profile,
                      uint32_t *string, struct status *st) {
    struct str text;
    return otlp_entry(dictionary, OTLP_STRINGS, index, &text, st) &&
           profile_add_string(profile, text, string, st);
}

static bool is_shallow(struct str value, int depth);

/* `container` is an ArrayValue or, if `keyed`, a KeyValueList. */
static bool items_are_shallow(struct str container, bool keyed, int depth) {
    struct wire_field item, part;
    for (struct cursor items = cursor_over(container); wire_next(&items, &item);) {
        if (!keyed && !is_shallow(item.bytes, depth))
            return false;
        for (struct cursor parts = cursor_over(item.bytes); keyed && wire_next(&parts, &part);)
            if (part.number == otlp_KeyValue_value_tag && !is_shallow(part.bytes, depth))
                return false;
    }
    return true;
}

static bool is_shallow(struct str value, int depth) {
    struct wire_field field;
    for (struct cursor c = cursor_over(value); wire_next(&c, &field);) {
        bool keyed = field.number == otlp_AnyValue_kvlist_value_tag;
        if ((keyed || field.number == otlp_AnyValue_array_value_tag) &&
            (depth == OTLP_MAX_VALUE_DEPTH || !items_are_shallow(field.bytes, keyed, depth + 1)))
            return false;
    }
    return true;
}

/* The text of a string, a number or a boolean; for an array, its items are appended to `items`. */
static bool read_scalar(struct otlp_dictionary *dictionary, struct str bytes,
                        struct nano_list *items, struct str *out, struct status *st) {
    struct nano nano = {.st = st};
    otlp_AnyValue value = {.string_value = NANO_BYTES(&nano, out),
                           .array_value.values = NANO_LIST(&nano, items)};
    if (!nano_decode(&nano, bytes, otlp_AnyValue_fields, &value, "an attribute's value"))
        return false;
    if (value.has_string_value_strindex)
        return otlp_entry(dictionary, OTLP_STRINGS, value.string_value_strindex, out, st);
    if (value.has_bool_value)
        *out = value.bool_value ? STR("true") : STR("false");
    if (!value.has_int_value && !value.has_double_value)
        return true;
    *out = str_from(value.has_int_value
                        ? arena_printf(&dictionary->numbers, st, "%" PRId64, value.int_value)
                        : arena_text(&dictionary->numbers,
                                     str_from(json_spell_double(value.double_value).text), st));
    return out->ptr != NULL;
}

static bool read_value(struct otlp_dictionary *dictionary, struct str bytes, struct str *out,
                       struct status *st) {
    if (!is_shallow(bytes, 0))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "an attribute's value nests more than %d deep", OTLP_MAX_VALUE_DEPTH);
    struct nano_list items = {0};
    bool ok = read_scalar(dictionary, bytes, &items, out, st);
    if (ok && items.len == 1) /* an array of one stands for its item */
        ok = read_scalar(dictionary, items.at[0], &items, out, st);
    vec_release(&items);
    return ok;
}

bool otlp_read_attributes(struct otlp_dictionary *dictionary, const struct nano_list *messages,
                          struct otlp_attributes *out, struct status *st) {
    for (size_t i = 0; i < messages->len; i++) {
        struct nano nano = {.st = st};
        struct label label = {0};
        struct str value = {0};
        otlp_KeyValue pair = {.key = NANO_BYTES(&nano, &label.name),
                              .value = NANO_BYTES(&nano, &value)};
        if (!nano_decode(&nano, messages->at[i], otlp_KeyValue_fields, &pair, "an attribute"))
            return false;
        if (pair.key_strindex &&
            !otlp_entry(dictionary, OTLP_STRINGS, pair.key_strindex, &label.name, st))
            return false;
        if (!read_value(dictionary, value, &label.value, st) || !vec_push(out, label, st))
            return false;
    }
    return true;
}

static bool read_table_attribute(struct otlp_dictionary *dictionary, struct str bytes,
                                 struct status *st) {
    struct nano nano = {.st = st};
    struct label label = {0};
    struct str value = {0};
    otlp_KeyValueAndUnit pair = {.value = NANO_BYTES(&nano, &value)};
    if (!nano_decode(&nano, bytes, otlp_KeyValueAndUnit_fields, &pair, "an attribute"))
        return otlp_blame_version(st);
    return otlp_entry(dictionary, OTLP_STRINGS, pair.key_strindex, &label.name, st) &&
           read_value(dictionary, value, &label.value, st) &&
           vec_push(&dictionary->attributes, label, st);
}

bool otlp_dictionary_open(struct otlp_dictionary *dictionary, size_t request_size,
                          struct status *st) {
    const struct nano_list *attributes = &dictionary->tables[OTLP_ATTRIBUTES];
    dictionary->budget = BASE_BUDGET + BUDGET_PER_BYTE * request_size;
    for (size_t i = 0; i < attributes->len; i++)
        if (!read_table_attribute(dictionary, attributes->at[i], st))
            return status_wrap(st, "attribute %zu", i);
    return true;
}

void otlp_dictionary_release(struct otlp_dictionary *dictionary) {
    for (size_t i = 0; i < OTLP_TABLE_COUNT; i++)
        vec_release(&dictionary->tables[i]);
    vec_release(&dictionary->attributes);
    arena_release(&dictionary->numbers);
}
