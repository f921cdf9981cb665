/* `fornax findings`: asks a server what regressed, what leaks and which instance is sick. */
#include "cmd/command.h"
#include "cmd/findings/text.h"
#include "cmd/report/server.h"
#include "pkg/base/clock.h"
#include "pkg/codec/proto.h"

enum format { FORMAT_TEXT, FORMAT_JSON };

struct settings {
    struct remote_settings remote;
    struct server_range range;
    const char *selector, *type;
    int64_t limit;
    int format; /* enum format */
    bool fail;
};

#define AT(member) FLAG_AT(struct settings, member)
static const struct flag selection_flags[] = {
    {"from", FLAG_TIME, AT(range.from), "TIME", "now-1h",
     .help = "The start: now-6h, 2030-01-31T12:00:00Z, or Unix seconds or milliseconds"},
    {"until", FLAG_TIME, AT(range.until), "TIME", "now", .help = "The end"},
    {"type", FLAG_TEXT, AT(type), "SAMPLE_TYPE",
     .help = "Only this type, such as cpu or inuse_space; also NAME:SAMPLE_TYPE, or a whole "
             "profile type ID"},
    {0},
};

static const struct flag answer_flags[] = {
    {"to", FLAG_CHOICE, AT(format), "FORMAT", "text", "The format",
     .choices = (const char *const[]){"text", "json", NULL}},
    {"limit", FLAG_NUMBER, AT(limit), "N", "20", .least = -1,
     .help = "How many findings to give of each type, or -1 for all"},
    {"fail", FLAG_SWITCH, AT(fail),
     .help = "Exit with 3 if there is a regression, an outlier or a leak, and otherwise with 1 if "
             "anything selected could not be judged"},
    {0},
};

static bool check(void *arg, const struct flag_list *arguments, struct status *st) {
    struct settings *s = arg;
    s->selector = arguments->len ? arguments->at[0] : "{}";
    if (!s->limit)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "--limit must be at least 1, or -1");
    return server_side_check(s->selector, s->range, st) && remote_check(&s->remote, st);
}

static const Querier__V1__SelectFindingsResponse *
ask(const struct settings *s, struct server_side *server, struct status *st) {
    struct type_wish wish = {.word = str_from(s->type)};
    if (wish.word.len && !server_side_choose_type(server, wish, st))
        return NULL;
    Querier__V1__SelectFindingsRequest request = QUERIER__V1__SELECT_FINDINGS_REQUEST__INIT;
    request.profile_typeid = server->type_id ? server->type_id : request.profile_typeid;
    request.label_selector = server->selector;
    request.start = server->start;
    request.end = server->end;
    request.limit = s->limit;
    const Querier__V1__SelectFindingsResponse *answer =
        server_side_call(server, QUERIER_METHOD("SelectFindings"), &request,
                         &querier__v1__select_findings_response__descriptor, st);
    if (!answer && st->code == STATUS_UNIMPLEMENTED)
        status_prefix(
            st, "this server has no findings; Pyroscope and older releases of fornax lack them");
    if (!answer || answer->n_examined)
        return answer;
    status_set(st, STATUS_NOT_FOUND,
               "no profile matches %.200s in the range; widen it with --from, or see what there is "
               "with: query '{}' --list",
               s->selector);
    return NULL;
}

static bool print(const struct settings *s, const struct server_side *server,
                  const Querier__V1__SelectFindingsResponse *answer, struct status *st) {
    struct inquiry inquiry = {&s->remote.client, server->start, server->end};
    struct buf text = {0};
    bool ok = s->format == FORMAT_JSON ? proto_json_write(answer, &text, st)
                                       : findings_write_text(&inquiry, answer, s->limit, &text, st);
    buf_text(&text, s->format == FORMAT_JSON ? "\n" : "");
    ok = ok && command_print(&text, st);
    buf_release(&text);
    return ok;
}

/* Each type's faults come before its other findings, so a limit hides none from this. */
static bool judge(const Querier__V1__SelectFindingsResponse *answer, struct status *st) {
    for (size_t i = 0; i < answer->n_findings; i++)
        if (finding_is_fault(answer->findings[i]))
            return status_fail(st, COMMAND_GATE_FAILED,
                               "--fail: there is a regression, an outlier or a leak");
    for (size_t i = 0; i < answer->n_examined; i++) {
        const Querier__V1__Examination *one = answer->examined[i];
        if (*one->cannot_tell)
            return status_fail(st, STATUS_FAILED_PRECONDITION,
                               "--fail: cannot tell of %.80s in %.100s, which is no pass; wait for "
                               "more data, or leave it out with the selector or --type",
                               one->service_name, one->profile_typeid);
    }
    return true;
}

static bool report(const struct settings *s, const struct remote *remote, struct status *st) {
    struct server_side *server = server_side_new(remote, s->selector, s->range, st);
    if (!server)
        return false;
    const Querier__V1__SelectFindingsResponse *answer = ask(s, server, st);
    bool ok = answer && print(s, server, answer, st) && (!s->fail || judge(answer, st));
    server->side.free(&server->side);
    return ok;
}

static bool run(const void *arg, const struct flag_list *arguments, struct status *st) {
    (void)arguments;
    const struct settings *s = arg;
    struct remote remote = {0};
    bool ok = remote_open(&remote, &s->remote, st) && report(s, &remote, st);
    remote_close(&remote);
    return ok;
}

const struct command command_findings = {
    .name = "findings",
    .summary = "Ask a server what regressed, what leaks and which instance is sick",
    .description = "SELECTOR is a set of label matchers, such as '{service_name=\"api\"}'. Without "
                   "one, every service is looked at, and without --type, every profile type.\n"
                   "Each finding comes with the command and the link that show it. The last lines "
                   "say how small a change would have been seen, and of which services there is "
                   "too little data to tell. The range must hold the time before a change too.",
    .examples =
        (const struct example[]){
            {"The whole fleet's last hour", "fornax findings"},
            {"Leaks over a day", "fornax findings --type inuse_space --from now-1d"},
            {"A gate for a canary", "fornax findings '{service_name=\"api\"}' --type cpu --fail"},
            {0},
        },
    .arguments = "[SELECTOR]",
    .most_arguments = 1,
    .groups =
        (const struct flag_group[]){
            {.title = "Selection", .flags = selection_flags},
            {.title = "Output", .flags = answer_flags},
            REMOTE_FLAGS(remote),
            {0},
        },
    .settings_size = sizeof(struct settings),
    .check = check,
    .run = run,
};
