#include "cmd/report/types.h"

#include <ctype.h>

bool type_parse(struct str id, struct type *out) {
    bool whole = str_cut(id, ':', &out->name, &id) && str_cut(id, ':', &out->sample_type, &id) &&
                 str_cut(id, ':', &out->unit, &id) && str_cut(id, ':', &out->period_type, &id);
    (void)str_cut(id, ':', &out->period_unit, &id);
    return whole;
}

void type_write(const struct type *type, struct buf *out) {
    struct str parts[] = {type->name, type->sample_type, type->unit, type->period_type,
                          type->period_unit};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buf_text(out, i ? ":" : "");
        buf_str(out, parts[i]);
    }
}

bool type_equal(const struct type *a, const struct type *b) {
    return str_equal(a->name, b->name) && str_equal(a->sample_type, b->sample_type) &&
           str_equal(a->unit, b->unit) && str_equal(a->period_type, b->period_type) &&
           str_equal(a->period_unit, b->period_unit);
}

const struct type *types_find(const struct types *types, const struct type *type) {
    for (size_t i = 0; i < types->len; i++)
        if (type_equal(&types->at[i], type))
            return &types->at[i];
    return NULL;
}

bool types_add(struct types *types, struct type type, struct status *st) {
    if (types_find(types, &type))
        return true;
    if (types->len == TYPES_MOST)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "there are more than %d profile types",
                           TYPES_MOST);
    return vec_push(types, type, st);
}

static bool spelled_alike(struct str a, struct str b) {
    if (a.len != b.len)
        return false;
    for (size_t i = 0; i < a.len; i++)
        if (a.ptr[i] != b.ptr[i] &&
            (isalnum((unsigned char)a.ptr[i]) || isalnum((unsigned char)b.ptr[i])))
            return false;
    return true;
}

static bool is_named_by(const struct type *type, struct str word) {
    struct type id;
    struct str name, rest;
    if (spelled_alike(word, type->sample_type))
        return true;
    if (type_parse(word, &id))
        return str_equal(id.name, type->name) && spelled_alike(id.sample_type, type->sample_type) &&
               spelled_alike(id.unit, type->unit) && str_equal(id.period_type, type->period_type) &&
               str_equal(id.period_unit, type->period_unit);
    return str_cut(word, ':', &name, &rest) && str_equal(name, type->name) &&
           spelled_alike(rest, type->sample_type);
}

/* The shortest way to name it. */
static void write_choice(const struct types *types, const struct type *type, struct buf *out) {
    size_t same_type = 0, same_name = 0;
    for (size_t i = 0; i < types->len; i++) {
        bool alike = spelled_alike(types->at[i].sample_type, type->sample_type);
        same_type += alike;
        same_name += alike && str_equal(types->at[i].name, type->name);
    }
    if (same_name > 1) {
        type_write(type, out);
        return;
    }
    if (same_type > 1)
        buf_printf(out, "%.*s:", STR_ARG(type->name));
    buf_str(out, type->sample_type);
}

const struct type *types_choose(const struct types *types, struct str word, struct status *st) {
    const struct type *chosen = NULL;
    size_t count = 0;
    for (size_t i = 0; word.len && i < types->len; i++) {
        if (is_named_by(&types->at[i], word)) {
            chosen = &types->at[i];
            count++;
        }
    }
    if (count == 1)
        return chosen;
    struct buf list = {0};
    for (size_t i = 0; i < types->len && list.len < sizeof st->message; i++) {
        if (count && !is_named_by(&types->at[i], word))
            continue;
        buf_text(&list, list.len ? ", " : "");
        write_choice(types, &types->at[i], &list);
    }
    status_set(st, STATUS_INVALID_ARGUMENT, "--type can be %s", buf_terminated(&list));
    buf_release(&list);
    if (word.len)
        status_prefix(st, count ? "several sample types are \"%.*s\"" : "no sample type \"%.*s\"",
                      STR_ARG(word));
    return NULL;
}
