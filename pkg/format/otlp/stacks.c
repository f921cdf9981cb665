#include "pkg/format/otlp/stacks.h"

#include "pkg/format/otlp/otlp.pb.h"

struct otlp_location_source {
    int32_t mapping; /* in the dictionary */
    bool named;      /* it has lines, and each has a function */
};

static bool copy_function(struct otlp_stacks *s, int32_t index, uint32_t *out, struct status *st) {
    if (numtab_find(&s->functions, (uint32_t)index, out))
        return true;
    struct nano nano = {.st = st};
    struct str bytes;
    otlp_Function from = {0};
    if (!otlp_entry(s->dictionary, OTLP_FUNCTIONS, index, &bytes, st) ||
        !nano_decode(&nano, bytes, otlp_Function_fields, &from, "a function"))
        return false;
    struct function to = {.start_line = from.start_line};
    return otlp_copy_string(s->dictionary, from.name_strindex, s->profile, &to.name, st) &&
           otlp_copy_string(s->dictionary, from.system_name_strindex, s->profile, &to.system_name,
                            st) &&
           otlp_copy_string(s->dictionary, from.filename_strindex, s->profile, &to.file, st) &&
           vec_push(&s->profile->functions, to, st) &&
           numtab_add(&s->functions, (uint32_t)index, out, st);
}

/* A line without a function is left out, so that its location is shown by its address. */
static bool copy_line(struct otlp_stacks *s, struct str bytes, struct status *st) {
    struct nano nano = {.st = st};
    otlp_Line line = {0};
    uint32_t function;
    if (!nano_decode(&nano, bytes, otlp_Line_fields, &line, "a line"))
        return false;
    if (!line.function_index)
        return true;
    return copy_function(s, line.function_index, &function, st) &&
           vec_push(&s->profile->lines, ((struct line){line.line, function}), st);
}

/* The copy has no mapping yet. */
static bool copy_location(struct otlp_stacks *s, uint64_t index, uint32_t *out, struct status *st) {
    if (numtab_find(&s->locations, index, out))
        return true;
    struct nano nano = {.st = st};
    struct nano_list lines = {0};
    struct str bytes;
    otlp_Location from = {.lines = NANO_LIST(&nano, &lines)};
    struct location to = {.first_line = (uint32_t)s->profile->lines.len};
    bool ok = otlp_entry(s->dictionary, OTLP_LOCATIONS, (int64_t)index, &bytes, st) &&
              nano_decode(&nano, bytes, otlp_Location_fields, &from, "a location");
    for (size_t i = 0; ok && i < lines.len; i++)
        ok = copy_line(s, lines.at[i], st);
    to.address = from.address;
    to.line_count = (uint32_t)s->profile->lines.len - to.first_line;
    struct otlp_location_source source = {from.mapping_index,
                                          lines.len && lines.len == to.line_count};
    vec_release(&lines);
    return ok && vec_push(&s->profile->locations, to, st) && vec_push(&s->sources, source, st) &&
           numtab_add(&s->locations, index, out, st);
}

static bool copy_build_id(struct otlp_stacks *s, const struct nano_numbers *attributes,
                          uint32_t *out, struct status *st) {
    for (size_t i = 0; i < attributes->len; i++) {
        struct label attribute;
        if (!otlp_attribute(s->dictionary, (int64_t)attributes->at[i], &attribute, st))
            return false;
        if (str_is(attribute.name, "process.executable.build_id.gnu"))
            return profile_add_string(s->profile, attribute.value, out, st);
    }
    return true;
}

static bool add_mapping(struct otlp_stacks *s, int32_t index, uint64_t flags, struct status *st) {
    struct nano nano = {.st = st};
    struct nano_numbers attributes = {0};
    struct str bytes;
    otlp_Mapping from = {.attribute_indices = NANO_VARINTS(&nano, &attributes)};
    bool ok = false;
    if (!otlp_entry(s->dictionary, OTLP_MAPPINGS, index, &bytes, st) ||
        !nano_decode(&nano, bytes, otlp_Mapping_fields, &from, "a mapping"))
        goto done;
    struct mapping to = {.start = from.memory_start,
                         .limit = from.memory_limit,
                         .offset = from.file_offset,
                         .flags = flags};
    if (!otlp_copy_string(s->dictionary, from.filename_strindex, s->profile, &to.file, st) ||
        !copy_build_id(s, &attributes, &to.build_id, st))
        goto done;
    ok = vec_push(&s->profile->mappings, to, st);
done:
    vec_release(&attributes);
    return ok;
}

static bool copy_mapping(struct otlp_stacks *s, int32_t index, bool has_functions, uint32_t *out,
                         struct status *st) {
    uint64_t key = numtab_pair((uint32_t)index, has_functions);
    if (!numtab_find(&s->mappings, key, out)) {
        if (!add_mapping(s, index, has_functions ? MAPPING_HAS_FUNCTIONS : 0, st) ||
            !numtab_add(&s->mappings, key, out, st))
            return false;
    }
    ++*out; /* mapping 0 of a profile is the blank one */
    return true;
}

/* OTLP does not say whether a mapping has functions. As in Pyroscope, it has if all of its
 * locations in the stack have, and a location keeps the verdict of the first stack that used it. */
static bool assign_mappings(struct otlp_stacks *s, const struct ids *frames, size_t first_new,
                            struct status *st) {
    struct numtab unnamed = {0};
    uint32_t ignored;
    bool ok = true;
    for (size_t i = 0; ok && i < frames->len; i++) {
        struct otlp_location_source source = s->sources.at[frames->at[i]];
        ok = source.named || numtab_intern(&unnamed, (uint32_t)source.mapping, &ignored, st);
    }
    for (size_t i = first_new; ok && i < s->sources.len; i++) {
        int32_t mapping = s->sources.at[i].mapping;
        ok = copy_mapping(s, mapping, !numtab_find(&unnamed, (uint32_t)mapping, &ignored),
                          &s->profile->locations.at[i].mapping, st);
    }
    numtab_release(&unnamed);
    return ok;
}

static bool add_stack(struct otlp_stacks *s, int32_t index, struct sample *out, struct status *st) {
    struct nano nano = {.st = st};
    struct nano_numbers locations = {0};
    struct ids frames = {0};
    struct str bytes;
    otlp_Stack stack = {.location_indices = NANO_VARINTS(&nano, &locations)};
    size_t first_new = s->sources.len;
    bool ok = false;
    if (!otlp_entry(s->dictionary, OTLP_STACKS, index, &bytes, st) ||
        !nano_decode(&nano, bytes, otlp_Stack_fields, &stack, "a stack"))
        goto done;
    if (!vec_resize(&frames, locations.len, st))
        goto done;
    for (size_t i = 0; i < locations.len; i++)
        if (!copy_location(s, locations.at[i], &frames.at[i], st))
            goto done;
    if (!assign_mappings(s, &frames, first_new, st))
        goto done;
    ok = profile_add_stack(s->profile, frames.at, frames.len, out, st);
done:
    vec_release(&locations);
    vec_release(&frames);
    return ok;
}

bool otlp_stacks_copy(struct otlp_stacks *stacks, int32_t index, struct sample *out,
                      struct status *st) {
    uint32_t known;
    if (numtab_find(&stacks->stacks, (uint32_t)index, &known)) {
        *out = stacks->frames.at[known];
        return true;
    }
    *out = (struct sample){0};
    return add_stack(stacks, index, out, st) && vec_push(&stacks->frames, *out, st) &&
           numtab_add(&stacks->stacks, (uint32_t)index, &known, st);
}

void otlp_stacks_release(struct otlp_stacks *stacks) {
    numtab_release(&stacks->stacks);
    numtab_release(&stacks->locations);
    numtab_release(&stacks->functions);
    numtab_release(&stacks->mappings);
    vec_release(&stacks->frames);
    vec_release(&stacks->sources);
}
