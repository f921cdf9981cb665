#include "pkg/format/jfr/builder.h"

#include "pkg/format/common/reader.h"
#include "pkg/format/jfr/names.h"

#define UNKNOWN_FUNCTION UINT32_MAX
#define NO_STACK UINT64_MAX

static void write_symbol(struct jfr_chunk *chunk, struct jfr_value symbol, struct buf *out) {
    size_t start = out->len;
    if (jfr_text(chunk, symbol, out))
        jfr_rewrite_symbol(out, start);
}

/* False if its class is unknown. A symbol that is missing is empty: native code has no class. */
static bool write_method(struct jfr_chunk *chunk, uint64_t constant, struct buf *out) {
    struct jfr_record method, class;
    if (!jfr_constant_read(chunk, constant, &method) ||
        !jfr_constant(chunk, method.at[JFR_TYPE], &constant) ||
        !jfr_constant_read(chunk, constant, &class))
        return false;
    write_symbol(chunk, class.at[JFR_NAME], out);
    buf_byte(out, '.');
    write_symbol(chunk, method.at[JFR_NAME], out);
    return true;
}

static bool find_function(struct jfr_builder *b, struct jfr_chunk *chunk, uint64_t method,
                          uint32_t *out, struct status *st) {
    uint32_t index;
    if (numtab_find(&b->seen.methods, method, &index)) {
        *out = b->seen.functions.at[index];
        return true;
    }
    *out = UNKNOWN_FUNCTION;
    b->name.len = 0;
    if (write_method(chunk, method, &b->name)) {
        struct function function = {0};
        if (!buf_ok(&b->name, st) ||
            !profile_add_string(b->profile, buf_view(&b->name), &function.name, st) ||
            !profile_add_function(b->profile, &function, out, st))
            return false;
    }
    return jfr_chunk_check_work(chunk, st) && vec_push(&b->seen.functions, *out, st) &&
           numtab_add(&b->seen.methods, method, &index, st);
}

static bool find_location(struct jfr_builder *b, uint32_t function, uint32_t line_number,
                          uint32_t *out, struct status *st) {
    struct profile *profile = b->profile;
    uint64_t place = numtab_pair(function, line_number);
    if (numtab_find(&b->places, place, out))
        return true;
    struct line line = {.number = line_number, .function = function};
    struct location location = {
        .mapping = 1, .first_line = (uint32_t)profile->lines.len, .line_count = 1};
    return vec_push(&profile->lines, line, st) && vec_push(&profile->locations, location, st) &&
           numtab_add(&b->places, place, out, st);
}

static bool add_frame(struct jfr_builder *b, struct jfr_chunk *chunk,
                      const struct jfr_record *frame, struct status *st) {
    uint64_t method;
    uint32_t function = UNKNOWN_FUNCTION, location;
    if (jfr_constant(chunk, frame->at[JFR_METHOD], &method) &&
        !find_function(b, chunk, method, &function, st))
        return false;
    if (function == UNKNOWN_FUNCTION) {
        b->skipped_frames++;
        return true;
    }
    uint64_t line = jfr_number(chunk, frame->at[JFR_LINE_NUMBER], 0); /* -1 in a native method */
    return find_location(b, function, line <= INT32_MAX ? (uint32_t)line : 0, &location, st) &&
           vec_push(&b->frames, location, st);
}

/* The outermost frames are the ones that were lost, so this takes the place of the root. */
static bool mark_as_cut(struct jfr_builder *b, struct status *st) {
    struct function function = {0};
    uint32_t index, location;
    return profile_add_string(b->profile, STR("[truncated]"), &function.name, st) &&
           profile_add_function(b->profile, &function, &index, st) &&
           find_location(b, index, 0, &location, st) && vec_push(&b->frames, location, st);
}

static bool malformed_stack(struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "a stack trace is not a list of frames");
}

static bool read_frames(struct jfr_builder *b, struct jfr_chunk *chunk, uint64_t stack,
                        struct status *st) {
    struct jfr_record record;
    uint64_t count;
    if (!jfr_constant_read(chunk, stack, &record))
        return malformed_stack(st);
    struct jfr_value frames = record.at[JFR_FRAMES];
    if (!frames.field || !frames.field->array || frames.field->pooled ||
        !jfr_count(&frames.bytes, &count))
        return malformed_stack(st);
    bool cut = jfr_flag(chunk, record.at[JFR_TRUNCATED]) ||
               (b->settings->depth && count >= b->settings->depth);
    for (b->frames.len = 0; count; count--) {
        if (!jfr_record_read(chunk, frames.field->class, &frames.bytes, &record))
            return malformed_stack(st);
        if (!add_frame(b, chunk, &record, st))
            return false;
    }
    return !cut || mark_as_cut(b, st);
}

/* `out` gets the frames, and no labels. */
static bool find_stack(struct jfr_builder *b, struct jfr_chunk *chunk, uint64_t stack,
                       struct sample *out, struct status *st) {
    uint32_t index;
    if (numtab_find(&b->seen.stacks, stack, &index)) {
        *out = b->seen.stack_frames.at[index];
        return true;
    }
    *out = (struct sample){0};
    return read_frames(b, chunk, stack, st) &&
           profile_add_stack(b->profile, b->frames.at, b->frames.len, out, st) &&
           vec_push(&b->seen.stack_frames, *out, st) &&
           numtab_add(&b->seen.stacks, stack, &index, st);
}

bool jfr_builder_add(struct jfr_builder *builder, struct jfr_chunk *chunk,
                     const struct jfr_record *event, const int64_t *values, struct status *st) {
    struct profile *profile = builder->profile;
    struct jfr_sample_key key = {
        .context = {.id = jfr_number(chunk, event->at[JFR_CONTEXT_ID], 0),
                    .span_id = jfr_number(chunk, event->at[JFR_SPAN_ID], 0),
                    .span_name = jfr_number(chunk, event->at[JFR_SPAN_NAME], 0),
                    .trace_high = jfr_number(chunk, event->at[JFR_TRACE_ID_HIGH], 0),
                    .trace_low = jfr_number(chunk, event->at[JFR_TRACE_ID_LOW], 0)}};
    if (!jfr_constant(chunk, event->at[JFR_STACK_TRACE], &key.stack))
        key.stack = NO_STACK;
    size_t known = builder->seen.samples.len;
    uint32_t index;
    if (!intern_item(&builder->seen.samples, &builder->seen.sample_index, &key, &index, st))
        return false;
    if (index < known)
        return reader_add_values(profile, profile->samples.len - known + index, values) ||
               status_fail(st, STATUS_INVALID_ARGUMENT, "the values of a stack overflow");
    struct sample sample = {0};
    return (key.stack == NO_STACK || find_stack(builder, chunk, key.stack, &sample, st)) &&
           jfr_add_labels(builder->snapshot, &key.context, profile, &builder->copied_strings,
                          &sample, st) &&
           profile_add_sample(profile, sample, values, st);
}

void jfr_builder_end_chunk(struct jfr_builder *builder) {
    numtab_release(&builder->seen.methods);
    vec_release(&builder->seen.functions);
    numtab_release(&builder->seen.stacks);
    vec_release(&builder->seen.stack_frames);
    vec_release(&builder->seen.samples);
    hashindex_release(&builder->seen.sample_index);
    memset(&builder->seen, 0, sizeof builder->seen);
}

void jfr_builder_release(struct jfr_builder *builder) {
    jfr_builder_end_chunk(builder);
    numtab_release(&builder->places);
    vec_release(&builder->copied_strings);
    vec_release(&builder->frames);
    buf_release(&builder->name);
}
