#include "pkg/model/profile.h"

#include "pkg/base/cancel.h"

struct profile *profile_new(struct status *st) {
    struct profile *profile = mem_new(struct profile, st);
    if (profile && vec_push(&profile->strings, STR(""), st) &&
        vec_resize(&profile->mappings, 1, st))
        return profile;
    profile_free(profile);
    return NULL;
}

void profile_free(struct profile *profile) {
    if (!profile)
        return;
    vec_release(&profile->strings);
    vec_release(&profile->mappings);
    vec_release(&profile->functions);
    vec_release(&profile->lines);
    vec_release(&profile->locations);
    vec_release(&profile->frames);
    vec_release(&profile->labels);
    vec_release(&profile->types);
    vec_release(&profile->samples);
    vec_release(&profile->values);
    vec_release(&profile->offsets);
    vec_release(&profile->own_labels);
    arena_release(&profile->text);
    buf_release(&profile->source);
    hashindex_release(&profile->string_index);
    hashindex_release(&profile->function_index);
    hashindex_release(&profile->location_index);
    mem_free(profile);
}

struct str profile_own_label(const struct profile *profile, const char *name) {
    for (size_t i = 0; i < profile->own_labels.len; i++)
        if (str_is(profile_str(profile, profile->own_labels.at[i].name), name))
            return profile_str(profile, profile->own_labels.at[i].value);
    return STR("");
}

bool profile_add_string(struct profile *profile, struct str s, uint32_t *string,
                        struct status *st) {
    *string = 0;
    if (!s.len)
        return true;
    uint64_t hash = hash_bytes(s.ptr, s.len);
    struct hashindex_probe probe = hashindex_probe(&profile->string_index, hash);
    while (hashindex_next(&probe, string))
        if (str_equal(profile->strings.at[*string], s))
            return true;
    *string = (uint32_t)profile->strings.len;
    return cancel_step(s.len, st) && arena_str(&profile->text, s, &s, st) &&
           vec_push(&profile->strings, s, st) &&
           hashindex_add(&profile->string_index, hash, profile->strings.len - 1, st);
}

bool profile_add_type(struct profile *profile, struct str type, struct str unit,
                      struct status *st) {
    struct value_type added;
    return profile_add_string(profile, type, &added.type, st) &&
           profile_add_string(profile, unit, &added.unit, st) &&
           vec_push(&profile->types, added, st);
}

bool profile_add_function(struct profile *profile, const struct function *function, uint32_t *index,
                          struct status *st) {
    return intern_item(&profile->functions, &profile->function_index, function, index, st);
}

bool profile_add_frame(struct profile *profile, const struct profile_frame *frame,
                       uint32_t *location, struct status *st) {
    struct function function = {.flags = frame->flags};
    uint32_t index;
    if (!profile_add_string(profile, frame->name, &function.name, st) ||
        !profile_add_string(profile, frame->file, &function.file, st) ||
        !profile_add_string(profile, frame->kind, &function.kind, st))
        return false;
    function.system_name = function.name;
    if (!profile_add_function(profile, &function, &index, st))
        return false;

    struct line line = {.number = frame->line, .function = index};
    uint64_t hash = hash_bytes(&line, sizeof line);
    struct hashindex_probe probe = hashindex_probe(&profile->location_index, hash);
    while (hashindex_next(&probe, location)) {
        const struct line *known = &profile->lines.at[profile->locations.at[*location].first_line];
        if (known->function == line.function && known->number == line.number)
            return true;
    }
    struct location added = {.first_line = (uint32_t)profile->lines.len, .line_count = 1};
    *location = (uint32_t)profile->locations.len;
    return vec_push(&profile->lines, line, st) && vec_push(&profile->locations, added, st) &&
           hashindex_add(&profile->location_index, hash, profile->locations.len - 1, st);
}

bool profile_add_inferred(struct profile *profile, uint32_t location, uint32_t *copy,
                          struct status *st) {
    struct location added = profile->locations.at[location];
    if (profile->lines.len + added.line_count > UINT32_MAX || profile->locations.len >= UINT32_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a profile has more than 2^32 symbols");
    if (!vec_reserve(&profile->lines, added.line_count, st))
        return false;
    for (uint32_t i = 0; i < added.line_count; i++)
        profile->lines.at[profile->lines.len++] = profile->lines.at[added.first_line + i];
    added.first_line = (uint32_t)profile->lines.len - added.line_count;
    added.flags |= LOCATION_IS_INFERRED;
    *copy = (uint32_t)profile->locations.len;
    return vec_push(&profile->locations, added, st);
}

bool profile_add_stack(struct profile *profile, const uint32_t *locations, size_t depth,
                       struct sample *sample, struct status *st) {
    struct ids *frames = &profile->frames;
    if (depth > UINT32_MAX - frames->len)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a profile has more than 2^32 frames");
    if (!cancel_step(depth * sizeof *locations, st) || !vec_reserve(frames, depth, st))
        return false;
    sample->first_frame = (uint32_t)frames->len;
    sample->depth = (uint32_t)depth;
    for (size_t i = 0; i < depth; i++)
        frames->at[frames->len + i] = locations[i];
    frames->len += depth;
    return true;
}

bool profile_add_label(struct profile *profile, struct str name, struct str value,
                       struct sample *sample, struct status *st) {
    struct profile_label label;
    if (profile->labels.len >= UINT32_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a profile has more than 2^32 labels");
    if (!profile_add_string(profile, name, &label.name, st) ||
        !profile_add_string(profile, value, &label.value, st) ||
        !vec_push(&profile->labels, label, st))
        return false;
    sample->first_label = (uint32_t)profile->labels.len - ++sample->label_count;
    return true;
}

bool profile_add_sample(struct profile *profile, struct sample sample, const int64_t *values,
                        struct status *st) {
    if (!vec_reserve(&profile->values, profile->types.len, st) ||
        !vec_push(&profile->samples, sample, st))
        return false;
    for (size_t i = 0; i < profile->types.len; i++)
        profile->values.at[profile->values.len++] = values[i];
    return true;
}

struct profile *profile_list_add(struct profile_list *list, struct status *st) {
    struct profile *profile = vec_reserve(list, 1, st) ? profile_new(st) : NULL;
    if (profile)
        list->at[list->len++] = profile;
    return profile;
}

void profile_list_release(struct profile_list *list) {
    for (size_t i = 0; i < list->len; i++)
        profile_free(list->at[i]);
    vec_release(list);
}
