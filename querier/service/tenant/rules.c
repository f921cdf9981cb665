#include "querier/service/tenant/rules.h"

#include "api/settings/v1/recording_rules.pb-c.h"
#include "querier/analysis/rules/rulebook.h"
#include "querier/service/reply.h"
#include "querier/service/request.h"

static struct rulebook_place place_of(void *bucket, const struct rpc_call *call) {
    return (struct rulebook_place){bucket, call->tenants[0], call->arena};
}

static char **fill_texts(struct arena *arena, struct rule_texts texts, size_t *count,
                         struct status *st) {
    char **out = arena_array(arena, texts.len, sizeof *out, st);
    for (*count = 0; out && *count < texts.len; ++*count)
        out[*count] = (char *)texts.at[*count].ptr;
    return out;
}

static bool fill_type(struct arena *arena, const struct rule *rule, char **out, struct status *st) {
    struct rule_selection selection = {0};
    bool ok = rule_select(rule, &selection, st);
    *out = ok ? arena_text(arena, selection.type_id, st) : NULL;
    selector_release(&selection.selector);
    return *out;
}

static bool fill_filter(struct arena *arena, struct str function,
                        Settings__V1__StacktraceFilter **out, struct status *st) {
    Settings__V1__StacktraceFilterFunctionName *name =
        proto_new(&settings__v1__stacktrace_filter_function_name__descriptor, arena, st);
    *out = name ? proto_new(&settings__v1__stacktrace_filter__descriptor, arena, st) : NULL;
    if (!*out)
        return false;
    name->function_name = (char *)function.ptr;
    (*out)->function_name = name;
    return true;
}

static bool fill(struct arena *arena, const struct stored_rule *stored,
                 Settings__V1__RecordingRule *out, struct status *st) {
    const struct rule *rule = stored_rule_newest(stored);
    out->id = (char *)stored->id.ptr;
    out->generation = stored->generation;
    out->metric_name = (char *)rule->metric.ptr;
    out->matchers = fill_texts(arena, rule->matchers, &out->n_matchers, st);
    out->group_by = fill_texts(arena, rule->group_by, &out->n_group_by, st);
    out->external_labels = reply_labels(arena, rule->external, st);
    out->n_external_labels = rule->external.len;
    return out->matchers && out->group_by && out->external_labels &&
           fill_type(arena, rule, &out->profile_type, st) &&
           (!rule->function.len || fill_filter(arena, rule->function, &out->stacktrace_filter, st));
}

static bool fill_new(struct arena *arena, const struct stored_rule *stored,
                     Settings__V1__RecordingRule **out, struct status *st) {
    *out = proto_new(&settings__v1__recording_rule__descriptor, arena, st);
    return *out && fill(arena, stored, *out, st);
}

static bool read_id(const char *text, struct str *id, struct status *st) {
    *id = str_trim(str_from(text));
    return id->len || status_fail(st, STATUS_INVALID_ARGUMENT, "id is missing: say which rule");
}

static bool get(void *bucket, struct rpc_call *call, const void *request, void *response,
                struct status *st) {
    Settings__V1__GetRecordingRuleResponse *out = response;
    struct str id;
    struct stored_rule stored;
    return rpc_call_check_one_tenant(call, st) &&
           read_id(((const Settings__V1__GetRecordingRuleRequest *)request)->id, &id, st) &&
           rulebook_get(place_of(bucket, call), id, &stored, st) &&
           fill_new(call->arena, &stored, &out->rule, st);
}

static bool list(void *bucket, struct rpc_call *call, const void *request, void *response,
                 struct status *st) {
    (void)request;
    Settings__V1__ListRecordingRulesResponse *out = response;
    struct rulebook book;
    if (!rpc_call_check_one_tenant(call, st) || !rulebook_read(place_of(bucket, call), &book, st) ||
        !REPLY_LIST(call->arena, out, rules, settings__v1__recording_rule, book.len, st))
        return false;
    for (size_t i = 0; i < book.len; i++)
        if (!fill(call->arena, &book.at[i], out->rules[i], st))
            return false;
    return true;
}

static bool read_texts(struct arena *arena, struct texts texts, struct rule_texts *out,
                       struct status *st) {
    struct str *at = arena_array(arena, texts.len, sizeof *at, st);
    for (size_t i = 0; at && i < texts.len; i++)
        at[i] = str_from(texts.at[i]);
    *out = (struct rule_texts){at, texts.len};
    return at;
}

static bool read_external(struct arena *arena,
                          const Settings__V1__UpsertRecordingRuleRequest *request,
                          struct labels *out, struct status *st) {
    Types__V1__LabelPair *const *pairs = request->external_labels;
    struct label *at = arena_array(arena, request->n_external_labels, sizeof *at, st);
    for (size_t i = 0; at && i < request->n_external_labels; i++)
        at[i] = (struct label){str_from(pairs[i]->name), str_from(pairs[i]->value)};
    *out = (struct labels){at, request->n_external_labels};
    return at;
}

static bool read_filter(const Settings__V1__StacktraceFilter *filter, struct str *function,
                        struct status *st) {
    if (!filter || !filter->function_name)
        return true;
    *function = str_from(filter->function_name->function_name);
    return fields_check_enum("metric_type", (int)filter->function_name->metric_type,
                             SETTINGS__V1__METRIC_TYPE__TOTAL, st);
}

static bool upsert(void *bucket, struct rpc_call *call, const void *message, void *response,
                   struct status *st) {
    const Settings__V1__UpsertRecordingRuleRequest *request = message;
    Settings__V1__UpsertRecordingRuleResponse *out = response;
    struct rule rule = {.metric = str_trim(str_from(request->metric_name))};
    struct stored_rule stored;
    return read_texts(call->arena, TEXTS(request, matchers), &rule.matchers, st) &&
           read_texts(call->arena, TEXTS(request, group_by), &rule.group_by, st) &&
           read_external(call->arena, request, &rule.external, st) &&
           read_filter(request->stacktrace_filter, &rule.function, st) &&
           rulebook_put(place_of(bucket, call), str_trim(str_from(request->id)),
                        request->generation, &rule, &stored, st) &&
           fill_new(call->arena, &stored, &out->rule, st);
}

static bool delete_rule(void *bucket, struct rpc_call *call, const void *request, void *response,
                        struct status *st) {
    (void)response;
    struct str id;
    return read_id(((const Settings__V1__DeleteRecordingRuleRequest *)request)->id, &id, st) &&
           rulebook_delete(place_of(bucket, call), id, st);
}

bool rules_service_register(struct router *router, struct bucket *bucket, struct status *st) {
    static const struct rpc_method methods[] = {
        {.name = "GetRecordingRule", .access = RPC_READ, .run = get},
        {.name = "ListRecordingRules", .access = RPC_READ, .run = list},
        {.name = "UpsertRecordingRule", .access = RPC_EDIT, .run = upsert},
        {.name = "DeleteRecordingRule", .access = RPC_EDIT, .run = delete_rule},
    };
    static const struct rpc_service service = {"settings.v1.RecordingRulesService",
                                               &settings__v1__recording_rules_service__descriptor,
                                               methods, COUNT_OF(methods)};
    return router_add_service(router, &service, bucket, st);
}
