#include "querier/graph/excerpt.h"

#include "pkg/model/tree.h"

/* Turns an index of the source's into one of the excerpt's. */
static bool move_string(struct excerpt *e, uint32_t *string, struct status *st) {
    return profile_add_string(e->profile, profile_str(e->source, *string), string, st);
}

bool excerpt_init(struct excerpt *e, const struct profile *source, struct status *st) {
    *e = (struct excerpt){.source = source};
    struct profile *p = e->profile = profile_new(st);
    if (!p || !vec_push(&p->types, source->types.at[0], st) ||
        !(e->mappings = mem_array(source->mappings.len, sizeof *e->mappings, st)) ||
        !(e->functions = mem_array(source->functions.len, sizeof *e->functions, st)) ||
        !(e->locations = mem_array(2 * source->locations.len, sizeof *e->locations, st)))
        return false;
    e->mappings[0] = 1;
    p->default_type = source->default_type;
    p->period_type = source->period_type;
    p->period = source->period;
    p->time = source->time;
    p->duration = source->duration;
    return move_string(e, &p->types.at[0].type, st) && move_string(e, &p->types.at[0].unit, st) &&
           move_string(e, &p->period_type.type, st) && move_string(e, &p->period_type.unit, st) &&
           move_string(e, &p->default_type, st);
}

void excerpt_release(struct excerpt *e) {
    profile_free(e->profile);
    mem_free(e->mappings);
    mem_free(e->functions);
    mem_free(e->locations);
    strtab_release(&e->location_keys);
    buf_release(&e->key);
    hashindex_release(&e->stack_index);
}

static bool move_mapping(struct excerpt *e, uint32_t *index, struct status *st) {
    if (!e->mappings[*index]) {
        struct mapping mapping = e->source->mappings.at[*index];
        if (!move_string(e, &mapping.file, st) || !move_string(e, &mapping.build_id, st) ||
            !vec_push(&e->profile->mappings, mapping, st))
            return false;
        e->mappings[*index] = (uint32_t)e->profile->mappings.len;
    }
    *index = e->mappings[*index] - 1;
    return true;
}

static bool move_function(struct excerpt *e, uint64_t *index, struct status *st) {
    uint32_t *known = &e->functions[*index];
    if (!*known) {
        struct function f = e->source->functions.at[*index];
        if (!move_string(e, &f.name, st) || !move_string(e, &f.system_name, st) ||
            !move_string(e, &f.file, st) || !move_string(e, &f.kind, st) ||
            !profile_add_function(e->profile, &f, known, st))
            return false;
        ++*known;
    }
    *index = *known - 1;
    return true;
}

/* The location's lines are the last ones of the excerpt, and are taken back if it is not new. */
static bool intern_location(struct excerpt *e, struct location location, uint32_t *index,
                            struct status *st) {
    struct profile *p = e->profile;
    size_t first = p->lines.len - location.line_count;
    location.first_line = 0;
    e->key.len = 0;
    buf_add(&e->key, &location, sizeof location);
    for (size_t i = first; i < p->lines.len; i++)
        buf_add(&e->key, &p->lines.at[i], sizeof p->lines.at[i]);
    if (!buf_ok(&e->key, st) || !strtab_intern(&e->location_keys, buf_view(&e->key), index, st))
        return false;
    location.first_line = (uint32_t)first;
    if (*index == p->locations.len)
        return vec_push(&p->locations, location, st);
    p->lines.len = first;
    return true;
}

static bool copy_location(struct excerpt *e, struct location location, enum excerpt_form form,
                          uint32_t *index, struct status *st) {
    for (uint32_t i = 0; i < location.line_count; i++) {
        struct line line = e->source->lines.at[location.first_line + i];
        if (form == EXCERPT_ANY_LINE && i == 0) {
            line.number = 0;
            location.address = 0;
        }
        if (!move_function(e, &line.function, st) || !vec_push(&e->profile->lines, line, st))
            return false;
    }
    return move_mapping(e, &location.mapping, st) && intern_location(e, location, index, st);
}

bool excerpt_location(struct excerpt *e, uint32_t location, enum excerpt_form form, uint32_t *index,
                      struct status *st) {
    uint32_t *known = &e->locations[2 * (size_t)location + (form == EXCERPT_ANY_LINE)];
    if (!*known) {
        if (!copy_location(e, e->source->locations.at[location], form, known, st))
            return false;
        ++*known;
    }
    *index = *known - 1;
    return true;
}

bool excerpt_named_location(struct excerpt *e, struct str name, uint32_t *index,
                            struct status *st) {
    struct function function = {0};
    uint32_t added;
    if (!profile_add_string(e->profile, name, &function.name, st))
        return false;
    function.system_name = function.name;
    return profile_add_function(e->profile, &function, &added, st) &&
           vec_push(&e->profile->lines, ((struct line){.function = added}), st) &&
           intern_location(e, (struct location){.line_count = 1}, index, st);
}

bool excerpt_add(struct excerpt *e, const struct ids *stack, int64_t value, struct status *st) {
    struct profile *p = e->profile;
    size_t size = stack->len * sizeof *stack->at;
    uint64_t hash = size ? hash_bytes(stack->at, size) : 0;
    struct hashindex_probe probe = hashindex_probe(&e->stack_index, hash);
    for (uint32_t id; hashindex_next(&probe, &id);) {
        const struct sample *known = &p->samples.at[id];
        if (known->depth == stack->len &&
            (!size || memcmp(p->frames.at + known->first_frame, stack->at, size) == 0))
            return tree_add_value(&p->values.at[id], value, st);
    }
    struct sample sample = {0};
    return hashindex_add(&e->stack_index, hash, p->samples.len, st) &&
           profile_add_stack(p, stack->at, stack->len, &sample, st) &&
           profile_add_sample(p, sample, &value, st);
}
