#include "querier/service/tenant/adhoc_graph.h"

#include "pkg/format/flamebearer_write.h"
#include "querier/service/fields.h"

struct drawing {
    const struct querier *querier;
    const struct rpc_call *call;
    const struct adhoc_question *question;
    const struct profile_type *type, *baseline_type;
    const struct reader *baseline_reader;
    struct adhoc_graph *out;
};

struct time_range adhoc_milliseconds(const struct adhoc *upload) {
    return (struct time_range){upload->times.min / CLOCK_MILLISECOND,
                               upload->times.max / CLOCK_MILLISECOND + 1};
}

/* NULL if the current side has nothing to compare with that type of the baseline. */
static const struct profile_type *counterpart(const struct adhoc_question *q,
                                              const struct profile_type *type) {
    const struct profile_type *found =
        types_choose_like(&q->current->types, type, &(struct status){0});
    return found && str_equal(found->unit, type->unit) ? found : NULL;
}

static char *name_type(const struct types *types, const struct profile_type *type,
                       struct arena *arena, struct status *st) {
    struct buf name = {0};
    types_write_name(types, type, &name);
    char *text = buf_ok(&name, st) ? arena_text(arena, buf_view(&name), st) : NULL;
    buf_release(&name);
    return text;
}

/* Two uploads go by the baseline's names. */
static bool choose_types(struct drawing *d, struct status *st) {
    const struct adhoc_question *q = d->question;
    const struct types *all = q->baseline ? &q->baseline->types : &q->current->types;
    struct arena *arena = d->call->arena;
    struct types shared = {.at = arena_array(arena, all->len, sizeof *all->at, st)};
    char **names = shared.at ? arena_array(arena, all->len, sizeof *names, st) : NULL;
    if (!names)
        return false;
    for (size_t i = 0; i < all->len; i++) {
        if (q->baseline && !counterpart(q, &all->at[i]))
            continue;
        if (!(names[shared.len] = name_type(all, &all->at[i], arena, st)))
            return false;
        shared.at[shared.len++] = all->at[i];
    }
    if (!shared.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the two uploads have no sample type in common: one has %.*s in %.*s, "
                           "and the other %.*s in %.*s",
                           STR_ARG(all->at[0].sample_type), STR_ARG(all->at[0].unit),
                           STR_ARG(q->current->types.at[0].sample_type),
                           STR_ARG(q->current->types.at[0].unit));
    struct str word = str_from(q->type);
    const struct profile_type *chosen =
        word.len ? types_choose(&shared, word, "profile_type", st) : shared.at;
    if (!chosen)
        return false;
    d->baseline_type = chosen;
    d->type = q->baseline ? counterpart(q, chosen) : chosen;
    *d->out = (struct adhoc_graph){names, shared.len, .type = names[chosen - shared.at]};
    return true;
}

static bool read_side(struct context *context, const struct adhoc_content *content,
                      const struct profile_type *type, struct query_side *out, struct status *st) {
    struct time_range range = adhoc_milliseconds(&content->upload);
    struct str id;
    if (!profile_type_id(type, context->arena, &id, st))
        return false;
    struct side_fields fields = {id.ptr, "{}", range.min, .end = range.max};
    return fields_read_side(context, &fields, out, st);
}

/* Whatever is named "samples" would be written as a count, even if it is a time or a size. */
static struct measure measure_of(const struct profile_type *type) {
    bool misleads = str_is(type->sample_type, "samples") && !units_is_count(type->unit);
    return (struct measure){misleads ? type->unit : type->sample_type, type->unit};
}

static bool write_graph(const struct drawing *d, struct context *context, struct status *st) {
    const struct adhoc_question *q = d->question;
    struct query query = {.has_baseline = q->baseline, .max_nodes = q->max_nodes};
    if (!read_side(context, q->current, d->type, &query.current, st) ||
        (q->baseline && !read_side(context, q->baseline, d->baseline_type, &query.baseline, st)))
        return false;
    const struct answer *answer = context_answer(context, &query, ANSWER_FLAMEGRAPH, st);
    struct flamebearer_options options = {.measure = measure_of(d->type)};
    struct buf json = {0};
    bool ok = answer && flamebearer_write(&answer->flamegraph, &options, &json, st) &&
              (d->out->flamebearer = arena_text(context->arena, str_trim(buf_view(&json)), st));
    buf_release(&json);
    return ok;
}

static bool draw(void *arg, const struct reader *current, struct status *st) {
    const struct drawing *d = arg;
    struct reader reader = *current;
    reader.baseline = d->baseline_reader;
    struct context context = {.reader = &reader, .call = d->call, .arena = d->call->arena};
    bool ok = write_graph(d, &context, st);
    context_release(&context);
    return ok;
}

static bool read_upload(struct drawing *d, const struct adhoc_content *content,
                        bool (*run)(void *arg, const struct reader *reader, struct status *st),
                        struct status *st) {
    struct querier querier = *d->querier;
    querier.source = content->source;
    return read_run(&querier, d->call->cancel, run, d, st);
}

static bool draw_against(void *arg, const struct reader *baseline, struct status *st) {
    struct drawing *d = arg;
    d->baseline_reader = baseline;
    return read_upload(d, d->question->current, draw, st);
}

bool adhoc_graph_make(const struct querier *querier, const struct rpc_call *call,
                      const struct adhoc_question *question, struct adhoc_graph *out,
                      struct status *st) {
    struct drawing d = {querier, call, question, .out = out};
    if (!fields_check_count("max_nodes", question->max_nodes, st) || !choose_types(&d, st))
        return false;
    return question->baseline ? read_upload(&d, question->baseline, draw_against, st)
                              : read_upload(&d, question->current, draw, st);
}
