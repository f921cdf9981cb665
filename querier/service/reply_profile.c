/* An ID is an index plus one, but for mappings, of which index 0 already means none. */
#include "querier/service/reply.h"

static bool fill_strings(struct arena *arena, const struct profile *profile,
                         Google__V1__Profile *out, struct status *st) {
    out->n_string_table = profile->strings.len;
    out->string_table = arena_array(arena, out->n_string_table, sizeof *out->string_table, st);
    for (size_t i = 0; out->string_table && i < out->n_string_table; i++)
        if (!(out->string_table[i] = arena_text(arena, profile->strings.at[i], st)))
            return false;
    return out->string_table;
}

static bool fill_header(struct arena *arena, const struct profile *profile,
                        Google__V1__Profile *out, struct status *st) {
    if (!REPLY_LIST(arena, out, sample_type, google__v1__value_type, 1, st) ||
        !(out->period_type = proto_new(&google__v1__value_type__descriptor, arena, st)))
        return false;
    out->sample_type[0]->type = profile->types.at[0].type;
    out->sample_type[0]->unit = profile->types.at[0].unit;
    out->period_type->type = profile->period_type.type;
    out->period_type->unit = profile->period_type.unit;
    out->default_sample_type = profile->default_type;
    out->period = profile->period;
    out->time_nanos = profile->time;
    return true;
}

static bool fill_samples(struct arena *arena, const struct profile *profile,
                         Google__V1__Profile *out, struct status *st) {
    uint64_t *ids = arena_array(arena, profile->frames.len, sizeof *ids, st);
    int64_t *values = ids ? arena_array(arena, profile->samples.len, sizeof *values, st) : NULL;
    if (!values || !REPLY_LIST(arena, out, sample, google__v1__sample, profile->samples.len, st))
        return false;
    for (size_t i = 0; i < profile->frames.len; i++)
        ids[i] = (uint64_t)profile->frames.at[i] + 1;
    for (size_t i = 0; i < out->n_sample; i++) {
        Google__V1__Sample *sample = out->sample[i];
        values[i] = profile->values.at[i];
        sample->n_value = 1;
        sample->value = &values[i];
        sample->n_location_id = profile->samples.at[i].depth;
        sample->location_id = &ids[profile->samples.at[i].first_frame];
    }
    return true;
}

static bool fill_mappings(struct arena *arena, const struct profile *profile,
                          Google__V1__Profile *out, struct status *st) {
    if (!REPLY_LIST(arena, out, mapping, google__v1__mapping, profile->mappings.len - 1, st))
        return false;
    for (size_t i = 0; i < out->n_mapping; i++) {
        const struct mapping *mapping = &profile->mappings.at[i + 1];
        *out->mapping[i] = (Google__V1__Mapping){
            .base = out->mapping[i]->base,
            .id = i + 1,
            .memory_start = mapping->start,
            .memory_limit = mapping->limit,
            .file_offset = mapping->offset,
            .filename = mapping->file,
            .build_id = mapping->build_id,
            .has_functions = !!(mapping->flags & MAPPING_HAS_FUNCTIONS),
            .has_filenames = !!(mapping->flags & MAPPING_HAS_FILENAMES),
            .has_line_numbers = !!(mapping->flags & MAPPING_HAS_LINE_NUMBERS),
            .has_inline_frames = !!(mapping->flags & MAPPING_HAS_INLINE_FRAMES)};
    }
    return true;
}

static bool fill_locations(struct arena *arena, const struct profile *profile,
                           Google__V1__Profile *out, struct status *st) {
    Google__V1__Line **lines =
        reply_messages(arena, &google__v1__line__descriptor, profile->lines.len, st);
    if (!lines ||
        !REPLY_LIST(arena, out, location, google__v1__location, profile->locations.len, st))
        return false;
    for (size_t i = 0; i < profile->lines.len; i++) {
        lines[i]->function_id = profile->lines.at[i].function + 1;
        lines[i]->line = profile->lines.at[i].number;
    }
    for (size_t i = 0; i < out->n_location; i++) {
        const struct location *location = &profile->locations.at[i];
        *out->location[i] = (Google__V1__Location){.base = out->location[i]->base,
                                                   .id = i + 1,
                                                   .mapping_id = location->mapping,
                                                   .address = location->address,
                                                   .n_line = location->line_count,
                                                   .line = &lines[location->first_line],
                                                   .is_folded = !!location->is_folded};
    }
    return true;
}

static bool fill_functions(struct arena *arena, const struct profile *profile,
                           Google__V1__Profile *out, struct status *st) {
    if (!REPLY_LIST(arena, out, function, google__v1__function, profile->functions.len, st))
        return false;
    for (size_t i = 0; i < out->n_function; i++) {
        const struct function *function = &profile->functions.at[i];
        *out->function[i] = (Google__V1__Function){.base = out->function[i]->base,
                                                   .id = i + 1,
                                                   .name = function->name,
                                                   .system_name = function->system_name,
                                                   .filename = function->file,
                                                   .start_line = function->start_line};
    }
    return true;
}

bool reply_profile(struct arena *arena, const struct profile *profile, Google__V1__Profile *out,
                   struct status *st) {
    return fill_strings(arena, profile, out, st) && fill_header(arena, profile, out, st) &&
           fill_samples(arena, profile, out, st) && fill_mappings(arena, profile, out, st) &&
           fill_locations(arena, profile, out, st) && fill_functions(arena, profile, out, st);
}
