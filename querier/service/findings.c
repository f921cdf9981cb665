/* SelectFindings. */
#include "querier/analysis/findings.h"

#include <math.h>

#include "querier/service/fields.h"
#include "querier/service/methods.h"
#include "querier/service/reply.h"

enum { DEFAULT_FINDINGS = 100 };

static char *tenant_of(const struct context *context, const struct examination *examination) {
    return (char *)(context->call->tenant_count > 1 ? examination->tenant.ptr : "");
}

static Querier__V1__FindingSide *make_side(struct arena *arena, const struct finding_side *side,
                                           struct status *st) {
    Querier__V1__FindingSide *out = proto_new(&querier__v1__finding_side__descriptor, arena, st);
    if (out)
        *out = (Querier__V1__FindingSide){out->base, (char *)side->selector.ptr, side->start,
                                          side->end};
    return out;
}

static bool fill_finding(const struct context *context, const struct finding *finding,
                         Querier__V1__Finding *out, struct status *st) {
    struct arena *arena = context->arena;
    *out = (Querier__V1__Finding){.base = out->base,
                                  .kind = (Querier__V1__FindingKind)finding->kind,
                                  .service_name = (char *)finding->of.service.ptr,
                                  .profile_typeid = (char *)finding->of.type.ptr,
                                  .function = (char *)finding->function.ptr,
                                  .since = finding->since / CLOCK_MILLISECOND,
                                  .until = finding->until / CLOCK_MILLISECOND,
                                  .tenant = tenant_of(context, &finding->of),
                                  .moved_from = (char *)finding->moved_from.ptr,
                                  .with_callees = finding->with_callees,
                                  .before = fmax(finding->before, 0),
                                  .after = finding->after,
                                  .after_low = fmax(finding->after - finding->margin, 0),
                                  .after_high = finding->after + finding->margin,
                                  .cost = finding->cost,
                                  .share = finding->cost / finding->of.cost,
                                  .instances = finding->instances,
                                  .is_level = finding->of.is_level};
    if (!(out->selection = make_side(arena, &finding->selection, st)) ||
        !(out->baseline = make_side(arena, &finding->baseline, st)) ||
        !REPLY_LABELS(arena, out, finding->labels, st) ||
        !REPLY_LIST(arena, out, callers, querier__v1__finding_caller, finding->caller_count, st))
        return false;
    for (size_t i = 0; i < finding->caller_count; i++) {
        out->callers[i]->name = (char *)finding->callers[i].name.ptr;
        out->callers[i]->share = finding->callers[i].share;
    }
    return true;
}

static void fill_examination(const struct context *context, const struct examination *examination,
                             Querier__V1__Examination *out) {
    const char *cannot_tell = examination->cannot_tell;
    *out = (Querier__V1__Examination){.base = out->base,
                                      .service_name = (char *)examination->service.ptr,
                                      .profile_typeid = (char *)examination->type.ptr,
                                      .tenant = tenant_of(context, examination),
                                      .cost = examination->cost,
                                      .is_level = examination->is_level,
                                      .profiles = examination->profiles,
                                      .instances = examination->instances,
                                      .cannot_tell = (char *)(cannot_tell ? cannot_tell : ""),
                                      .smallest_share = examination->smallest_share};
}

bool method_select_findings(struct context *context,
                            const Querier__V1__SelectFindingsRequest *request,
                            Querier__V1__SelectFindingsResponse *response, struct status *st) {
    struct side_fields fields = {request->profile_typeid, request->label_selector, request->start,
                                 .end = request->end};
    struct selection selection;
    struct findings findings;
    if (!fields_check_count("limit", request->limit, st) ||
        !fields_read_search(context, &fields, &selection, st) ||
        !findings_make(context->reader, &selection,
                       request->limit ? request->limit : DEFAULT_FINDINGS, context->arena,
                       &findings, st))
        return false;
    response->findings_total = findings.matched;
    if (!REPLY_LIST(context->arena, response, findings, querier__v1__finding, findings.len, st) ||
        !REPLY_LIST(context->arena, response, examined, querier__v1__examination,
                    findings.examined_count, st))
        return false;
    for (size_t i = 0; i < findings.examined_count; i++)
        fill_examination(context, &findings.examined[i], response->examined[i]);
    for (size_t i = 0; i < findings.len; i++)
        if (!fill_finding(context, &findings.at[i], response->findings[i], st))
            return false;
    return true;
}
