#include "cmd/admin/online.h"

#include <stdio.h>

#include "cmd/admin/protocol.h"
#include "pkg/sys/terminal.h"

static const void *member_of(const struct admin_settings *s, const struct flag *flag) {
    return (const char *)s + flag->offset;
}

static bool is_set(const struct admin_settings *s, const struct flag *flag) {
    const char *bytes = member_of(s, flag);
    for (size_t i = 0; i < flag->size; i++)
        if (bytes[i])
            return true;
    return false;
}

/* The name of a flag that was given and only applies to opening a store here, or NULL. */
static const char *find_local_flag(const struct admin_settings *s) {
    if (s->storage.data || s->storage.bucket)
        return s->storage.data ? "data" : "bucket";
    for (const struct flag *flag = admin_command_flags(s->command); flag->name; flag++)
        if (flag->kind != FLAG_SWITCH && flag->kind != FLAG_TEXT && is_set(s, flag))
            return flag->name;
    return s->memory_limit ? "memory-limit" : NULL;
}

/* Whoever types a token means a server, and not ./data. One in the environment means nothing. */
static bool check_no_access_flags(const struct remote_settings *given, struct status *st) {
    const struct flag_group groups[] = {{.flags = remote_access_flags, .from_environment = true},
                                        {0}};
    struct remote_settings exported = {0};
    bool ok = flags_parse(groups, &exported, NULL, 0, NULL, st);
    const struct client_options *a = &given->client, *b = &exported.client;
    bool is_typed =
        (a->token && a->token != b->token) || (a->username && a->username != b->username) ||
        (a->password && a->password != b->password) || (a->ca_file && a->ca_file != b->ca_file) ||
        given->headers.len > exported.headers.len;
    flags_release(groups, &exported);
    return ok &&
           (!is_typed ||
            status_fail(
                st, STATUS_INVALID_ARGUMENT,
                "credentials, --header and --tls-ca need --url; admin does not read FORNAX_URL"));
}

bool online_check(const struct admin_settings *s, struct status *st) {
    if (!s->remote.client.url)
        return check_no_access_flags(&s->remote, st);
    const char *local = find_local_flag(s);
    if (local)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "give --url or --%s, not both: a server keeps to its own settings",
                           local);
    return remote_check(&s->remote, st);
}

static void write_request(const struct admin_settings *s, const struct flag_list *arguments,
                          struct buf *out) {
    buf_printf(out, "%lld%c", (long long)s->now, 0);
    for (const struct flag *flag = admin_command_flags(s->command); flag->name; flag++) {
        if (!is_set(s, flag))
            continue;
        buf_printf(out, "--%s=", flag->name);
        words_write(out,
                    flag->kind == FLAG_TEXT ? *(const char *const *)member_of(s, flag) : "true");
    }
    words_write(out, "--");
    for (size_t i = 0; i < arguments->len; i++)
        words_write(out, arguments->at[i]);
}

static bool print_lines(struct str text, struct status *st) {
    struct buf safe = {0};
    for (struct str line; text.len; buf_byte(&safe, '\n')) {
        (void)str_cut(text, '\n', &line, &text);
        terminal_write(&safe, line);
    }
    bool ok = command_print(&safe, st);
    buf_release(&safe);
    return ok;
}

/* A reply that is not in fornax's form is STATUS_UNIMPLEMENTED, as a missing route is. */
static bool show_reply(const struct buf *reply, struct words *words, struct status *st) {
    uint64_t code;
    if (!str_has_prefix(buf_view(reply), STR(ADMIN_MEDIA_TYPE "\0")))
        return status_fail(st, STATUS_UNIMPLEMENTED, "it answered something else");
    if (!words_read(reply->ptr, reply->len, words, st))
        return status_wrap(st, "cannot read the reply");
    if (words->len < 4 || !str_to_u64(str_from(words->at[words->len - 3]), &code) ||
        code > STATUS_UNAUTHENTICATED)
        return status_fail(st, STATUS_INTERNAL, "cannot read the reply: it has no outcome");
    for (size_t i = 1; i < words->len - 3; i++)
        command_note("%s", words->at[i]);
    if (code)
        return status_fail(st, (enum status_code)code, "%s", words->at[words->len - 2]);
    return print_lines(str_from(words->at[words->len - 1]), st);
}

static void explain(const struct remote *remote, const char *name, struct status *st) {
    if (st->code == STATUS_CANCELLED)
        status_prefix(st, "the server is shutting down");
    else if (remote->is_fornax && st->code == STATUS_UNIMPLEMENTED)
        status_prefix(st,
                      "the server is an older fornax, which cannot run admin %s; upgrade it, or "
                      "use --data or --bucket",
                      name);
    else if (!remote->is_fornax && (st->code == STATUS_UNIMPLEMENTED ||
                                    st->code == STATUS_UNKNOWN || st->code == STATUS_NOT_FOUND))
        status_prefix(st, "the server at --url is no fornax");
}

static bool ask(const struct remote *remote, const struct admin_settings *s, struct str request,
                struct status *st) {
    const char *name = s->command->command.name;
    char path[64];
    (void)snprintf(path, sizeof path, ADMIN_PATH "%s", name);
    struct buf reply = {0};
    struct words words = {0};
    bool answered = client_send(remote->client, path, ADMIN_MEDIA_TYPE, request, &reply, st);
    bool ok = answered && show_reply(&reply, &words, st);
    if (!answered && s->command->changes(s) &&
        (st->code == STATUS_UNAVAILABLE || st->code == STATUS_DEADLINE_EXCEEDED))
        status_prefix(st, "it may or may not have been done, and is safe to repeat");
    if (!ok)
        explain(remote, name, st);
    vec_release(&words);
    buf_release(&reply);
    return ok;
}

bool online_run(const struct admin_settings *s, const struct flag_list *arguments,
                struct status *st) {
    struct remote remote = {0};
    struct buf request = {0};
    write_request(s, arguments, &request);
    bool ok = buf_ok(&request, st) && remote_open(&remote, &s->remote, st) &&
              ask(&remote, s, buf_view(&request), st);
    remote_close(&remote);
    buf_release(&request);
    return ok;
}
