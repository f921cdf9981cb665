#include "pkg/format/types.h"

#include <ctype.h>

enum { LIST_ROOM = 300 }; /* of a message, beside the name of a file */

/* types->len if it is not there. */
static size_t index_of(const struct types *types, const struct profile_type *type) {
    size_t i = 0;
    while (i < types->len && !profile_type_equal(&types->at[i], type))
        i++;
    return i;
}

bool types_add(struct types *types, struct profile_type type, struct status *st) {
    if (index_of(types, &type) < types->len)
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

bool type_is_named_by(const struct profile_type *type, struct str word) {
    struct profile_type id;
    struct str name, rest;
    if (spelled_alike(word, type->sample_type))
        return true;
    struct status ignored;
    if (profile_type_parse(word, &id, &ignored))
        return str_equal(id.name, type->name) && spelled_alike(id.sample_type, type->sample_type) &&
               spelled_alike(id.unit, type->unit) && str_equal(id.period_type, type->period_type) &&
               str_equal(id.period_unit, type->period_unit);
    return str_cut(word, ':', &name, &rest) && str_equal(name, type->name) &&
           spelled_alike(rest, type->sample_type);
}

void types_write_name(const struct types *types, const struct profile_type *type, struct buf *out) {
    size_t same_type = 0, same_name = 0;
    for (size_t i = 0; i < types->len; i++) {
        bool alike = spelled_alike(types->at[i].sample_type, type->sample_type);
        same_type += alike;
        same_name += alike && str_equal(types->at[i].name, type->name);
    }
    if (same_name > 1) {
        profile_type_write(type, out);
        return;
    }
    if (same_type > 1)
        buf_printf(out, "%.*s:", STR_ARG(type->name));
    buf_str(out, type->sample_type);
}

const struct profile_type *types_choose(const struct types *types, struct str word,
                                        const char *field, struct status *st) {
    const struct profile_type *chosen = NULL;
    size_t count = 0;
    for (size_t i = 0; word.len && i < types->len; i++) {
        if (type_is_named_by(&types->at[i], word)) {
            chosen = &types->at[i];
            count++;
        }
    }
    if (count == 1)
        return chosen;
    struct buf list = {0};
    size_t left_out = 0;
    for (size_t i = 0; i < types->len; i++) {
        if (count && !type_is_named_by(&types->at[i], word))
            continue;
        if (list.len >= LIST_ROOM) {
            left_out++;
            continue;
        }
        buf_text(&list, list.len ? ", " : "");
        types_write_name(types, &types->at[i], &list);
    }
    if (left_out)
        buf_printf(&list, " and %zu more", left_out);
    status_set(st, STATUS_INVALID_ARGUMENT, "%s can be %s", field, buf_terminated(&list));
    buf_release(&list);
    if (word.len)
        status_prefix(st, count ? "several sample types are \"%.*s\"" : "no sample type \"%.*s\"",
                      STR_ARG(word));
    return NULL;
}

const struct profile_type *types_choose_like(const struct types *types,
                                             const struct profile_type *like, struct status *st) {
    size_t same = index_of(types, like);
    return same < types->len ? &types->at[same]
                             : types_choose(types, like->sample_type, "--type", st);
}
