#include "test/support/format_text.h"

static bool within(size_t first, size_t count, size_t len) {
    return first <= len && count <= len - first;
}

static bool symbols_are_sound(const struct profile *p) {
    size_t strings = p->strings.len;
    bool ok = true;
    for (size_t i = 0; i < p->mappings.len; i++)
        ok &= p->mappings.at[i].file < strings && p->mappings.at[i].build_id < strings;
    for (size_t i = 0; i < p->functions.len; i++) {
        const struct function *f = &p->functions.at[i];
        ok &=
            f->name < strings && f->system_name < strings && f->file < strings && f->kind < strings;
    }
    for (size_t i = 0; i < p->lines.len; i++)
        ok &= p->lines.at[i].function < p->functions.len;
    for (size_t i = 0; i < p->locations.len; i++) {
        const struct location *l = &p->locations.at[i];
        ok &= l->mapping < p->mappings.len && within(l->first_line, l->line_count, p->lines.len);
    }
    return ok;
}

static bool profile_is_sound(const struct profile *p) {
    size_t strings = p->strings.len;
    bool ok = symbols_are_sound(p) && p->values.len == p->samples.len * p->types.len &&
              (!p->offsets.len || p->offsets.len == p->samples.len) && p->default_type < strings &&
              p->name < strings && p->period_type.type < strings && p->period_type.unit < strings;
    for (size_t i = 0; i < p->types.len; i++)
        ok &= p->types.at[i].type < strings && p->types.at[i].unit < strings;
    for (size_t i = 0; i < p->labels.len; i++)
        ok &= p->labels.at[i].name < strings && p->labels.at[i].value < strings;
    for (size_t i = 0; i < p->own_labels.len; i++)
        ok &= p->own_labels.at[i].name < strings && p->own_labels.at[i].value < strings;
    for (size_t i = 0; i < p->frames.len; i++)
        ok &= p->frames.at[i] < p->locations.len;
    for (size_t i = 0; i < p->samples.len; i++) {
        const struct sample *s = &p->samples.at[i];
        ok &= within(s->first_frame, s->depth, p->frames.len) &&
              within(s->first_label, s->label_count, p->labels.len);
    }
    return ok;
}

bool format_result_is_sound(const struct format_result *result) {
    for (size_t i = 0; i < result->profiles.len; i++)
        if (!profile_is_sound(result->profiles.at[i]))
            return false;
    return result->format != NULL;
}

/* Frame `index` from the root. Of a location with inlined calls, only the innermost. */
static struct frame frame_at(const struct profile *p, const struct sample *sample, uint32_t index) {
    const struct location *location =
        &p->locations.at[p->frames.at[sample->first_frame + sample->depth - 1 - index]];
    if (!location->line_count)
        return (struct frame){0};
    const struct line *line = &p->lines.at[location->first_line];
    const struct function *f = &p->functions.at[line->function];
    return (struct frame){profile_str(p, f->name), profile_str(p, f->kind), profile_str(p, f->file),
                          line->number, f->flags};
}

static bool add_type(struct tree_builder *builder, const struct profile *p, size_t type,
                     struct status *st) {
    for (size_t i = 0; i < p->samples.len; i++) {
        uint32_t node = 0, id;
        for (uint32_t k = 0; k < p->samples.at[i].depth; k++) {
            struct frame frame = {.name = frame_at(p, &p->samples.at[i], k).name};
            if (!tree_builder_frame(builder, &frame, &id, st) ||
                !tree_builder_child(builder, node, id, &node, st))
                return false;
        }
        if (!tree_builder_add(builder, node, p->values.at[i * p->types.len + type], st))
            return false;
    }
    return true;
}

struct tree *format_result_tree(const struct format_result *result, const char *type,
                                struct status *st) {
    struct tree_builder builder = {0};
    bool ok = true;
    for (size_t i = 0; i < result->profiles.len; i++) {
        const struct profile *p = result->profiles.at[i];
        for (size_t k = 0; ok && k < p->types.len; k++)
            ok = !str_is(profile_str(p, p->types.at[k].type), type) || add_type(&builder, p, k, st);
    }
    struct tree *tree = ok ? tree_builder_finish(&builder, NULL, st) : NULL;
    tree_builder_release(&builder);
    return tree;
}

static void dump_pair(const struct profile *p, uint32_t left, char between, uint32_t right,
                      struct buf *out) {
    buf_byte(out, ' ');
    buf_str(out, profile_str(p, left));
    buf_byte(out, between);
    buf_str(out, profile_str(p, right));
}

static void dump_sample(const struct profile *p, size_t index, struct buf *out) {
    const struct sample *sample = &p->samples.at[index];
    for (uint32_t k = 0; k < sample->depth; k++) {
        struct frame frame = frame_at(p, sample, k);
        buf_text(out, k ? ";" : "");
        buf_str(out, frame.name);
        buf_text(out, frame.flags & FUNCTION_IS_PROCESS ? "(process)" : "");
        if (frame.kind.len)
            buf_printf(out, "(%.*s)", STR_ARG(frame.kind));
        if (frame.file.len)
            buf_printf(out, "@%.*s:%lld", STR_ARG(frame.file), (long long)frame.line);
    }
    for (size_t k = 0; k < p->types.len; k++)
        buf_printf(out, " %lld", (long long)p->values.at[index * p->types.len + k]);
    if (p->offsets.len)
        buf_printf(out, " +%lld", (long long)p->offsets.at[index]);
    for (uint32_t k = 0; k < sample->label_count; k++) {
        struct profile_label label = p->labels.at[sample->first_label + k];
        dump_pair(p, label.name, '=', label.value, out);
    }
    buf_byte(out, '\n');
}

void format_result_dump(const struct format_result *result, struct buf *out) {
    for (size_t i = 0; i < result->profiles.len; i++) {
        const struct profile *p = result->profiles.at[i];
        buf_printf(out, "%s:", result->format->name);
        for (size_t k = 0; k < p->types.len; k++)
            dump_pair(p, p->types.at[k].type, '/', p->types.at[k].unit, out);
        for (size_t k = 0; k < p->own_labels.len; k++)
            dump_pair(p, p->own_labels.at[k].name, '=', p->own_labels.at[k].value, out);
        if (p->time || p->duration)
            buf_printf(out, " from %lld for %lld", (long long)p->time, (long long)p->duration);
        buf_text(out, p->foreign_clock ? " foreign\n" : "\n");
        for (size_t k = 0; k < p->samples.len; k++)
            dump_sample(p, k, out);
    }
    for (struct str rest = buf_view(&result->notes), note; str_cut(rest, '\n', &note, &rest);) {
        buf_text(out, "# ");
        buf_str(out, note);
        buf_byte(out, '\n');
    }
}
