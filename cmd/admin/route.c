#include "cmd/admin/route.h"

#include "cmd/admin/admin.h"
#include "cmd/admin/protocol.h"
#include "pkg/rpc/header.h"
#include "pkg/sys/log.h"

struct order {
    struct admin admin; /* first, so that a note finds its order */
    struct admin_settings settings;
    const struct rpc_call *call;
    struct buf line; /* the command, for the log */
    struct buf *reply;
};

static bool is_for_every_tenant(const struct rpc_call *call) {
    return str_is(call->grant.tenants, "*");
}

/* Only the command's own flags are known here, so a client cannot name other data. */
static bool read_words(struct order *order, const struct words *words, struct status *st) {
    struct admin_settings *s = &order->settings;
    const struct command *command = &s->command->command;
    const struct flag_group groups[] = {{.flags = admin_command_flags(s->command)}, {0}};
    if (!str_to_i64(str_from(words->at[0]), &s->now))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the body does not begin with a time");
    struct flag_list arguments = {0};
    bool ok = flags_parse(groups, s, words->at + 1, words->len - 1, &arguments, st);
    if (ok && (arguments.len < command->least_arguments || arguments.len > command->most_arguments))
        ok = status_fail(st, STATUS_INVALID_ARGUMENT, "the number of arguments is wrong");
    ok = ok && (!s->command->prepare || s->command->prepare(s, &arguments, st));
    order->admin.selector = arguments.len ? arguments.at[0] : NULL;
    vec_release(&arguments);
    buf_text(&order->line, command->name);
    for (size_t i = 1; i < words->len; i++)
        buf_printf(&order->line, " %s", words->at[i]);
    return ok && buf_ok(&order->line, st);
}

static bool read_order(struct order *order, const struct route_request *request,
                       struct status *st) {
    struct str name = str_slice(request->path, STR(ADMIN_PATH).len, request->path.len);
    order->settings.command = admin_find_online(name);
    if (!order->settings.command)
        return status_fail(st, STATUS_UNIMPLEMENTED, "no admin command \"%.*s\"", STR_ARG(name));
    if (!header_is(rpc_call_header(order->call, "content-type"), ADMIN_MEDIA_TYPE))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the Content-Type must be " ADMIN_MEDIA_TYPE);
    char *body = arena_text(order->call->arena, request->body, st);
    struct words words = {0};
    bool ok =
        body && words_read(body, request->body.len, &words, st) && read_words(order, &words, st);
    vec_release(&words);
    return ok;
}

static bool check_tenants(const struct order *order, struct status *st) {
    const struct admin_settings *s = &order->settings;
    const struct auth_grant *grant = &order->call->grant;
    if (is_for_every_tenant(order->call))
        return true;
    if (!s->command->is_for_one_tenant)
        return status_fail(st, STATUS_PERMISSION_DENIED,
                           "this covers every tenant, and the credential %.*s does not",
                           STR_ARG(grant->name));
    return auth_allows_tenant(grant, str_from(s->tenant)) ||
           status_fail(st, STATUS_PERMISSION_DENIED,
                       "the credential %.*s is not for the tenant %.*s", STR_ARG(grant->name),
                       STR_ARG(str_from(s->tenant)));
}

static bool check_host(const struct admin_host *host, const struct admin_settings *s,
                       struct status *st) {
    if (!host->bucket)
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "this server has its profiles in memory only; admin commands need one "
                           "with --data or --bucket");
    if (host->read_only && s->command->changes(s))
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "this server is a querier, and changes nothing; send this to one whose "
                           "--role is compactor, writer or all");
    return true;
}

/* The log has it too, since the client may be gone by the end. */
static void add_note(void *arg, const char *text) {
    const struct order *order = arg;
    log_warn("admin note", LOG_STR("command", buf_view(&order->line)), LOG_TEXT("note", text));
    if (is_for_every_tenant(order->call))
        words_write(order->reply, text);
}

static bool work(struct order *order, struct status *st) {
    const struct admin_settings *s = &order->settings;
    bool changes = s->command->changes(s);
    struct log_field command = LOG_STR("command", buf_view(&order->line));
    if (changes)
        log_info("admin command begun", command, LOG_STR("credential", order->call->grant.name),
                 LOG_TEXT("client", order->call->client));
    if (!s->command->work(&order->admin, st) || !buf_ok(&order->admin.out, st)) {
        log_warn("admin command failed", command, LOG_TEXT("error", st->message));
        return false;
    }
    if (changes)
        log_info("admin command done", command,
                 LOG_STR("result", str_trim(buf_view(&order->admin.out))));
    return true;
}

static void carry_out(struct order *order) {
    struct status outcome = {0};
    words_write(order->reply, ADMIN_MEDIA_TYPE);
    bool ok = work(order, &outcome);
    if (ok)
        outcome = (struct status){0};
    else if (outcome.code == STATUS_OK || outcome.code == STATUS_STALE)
        outcome.code = STATUS_ABORTED;
    /* Logs hold every tenant's rows, so a reason may name another tenant or its services. */
    if (!ok && !is_for_every_tenant(order->call))
        status_set(&outcome, outcome.code, "it failed as %s; the server's log has the reason",
                   status_code_name(outcome.code));
    buf_printf(order->reply, "%d%c", (int)outcome.code, 0);
    words_write(order->reply, outcome.message);
    words_write(order->reply, ok ? buf_terminated(&order->admin.out) : "");
}

static bool serve_order(void *self, struct rpc_call *call, const struct route_request *request,
                        struct route_response *response, struct status *st) {
    const struct admin_host *host = self;
    struct order order = {.call = call, .reply = &response->body};
    order.admin = (struct admin){.settings = &order.settings,
                                 .bucket = host->bucket,
                                 .store = host->store,
                                 .line = {.progress.cancel = call->cancel, .hidden = true},
                                 .note = add_note};
    bool ok = read_order(&order, request, st) && check_tenants(&order, st) &&
              check_host(host, &order.settings, st);
    if (ok) {
        response->content_type = ADMIN_MEDIA_TYPE;
        carry_out(&order);
    }
    buf_release(&order.admin.out);
    buf_release(&order.line);
    return ok;
}

bool admin_add_route(struct router *router, struct admin_host *host, struct status *st) {
    static const struct route route = {"POST", ADMIN_PATH "*", RPC_ADMIN, serve_order};
    return router_add_routes(router, &route, 1, host, st);
}
