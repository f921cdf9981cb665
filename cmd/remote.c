#include "cmd/remote.h"

#include "cmd/web.h"

#define AT(member) FLAG_AT(struct remote_settings, member)

// clang-format off
#define ACCESS_FLAGS \
    {"token", FLAG_TEXT, AT(client.token), "SECRET", \
     .help = "A bearer token. Prefer the variable, as others can see a command line"}, \
    {"username", FLAG_TEXT, AT(client.username), "NAME", .help = "For basic authentication"}, \
    {"password", FLAG_TEXT, AT(client.password), "SECRET", .help = "Its password"}, \
    {"header", FLAG_LIST, AT(headers), "NAME:VALUE", .help = "Another request header"}, \
    {"tls-ca", FLAG_TEXT, AT(client.ca_file), "FILE", \
     .help = "The certificates to trust, in place of the system's"}
// clang-format on

const struct flag remote_access_flags[] = {ACCESS_FLAGS, {0}};

const struct flag remote_flags[] = {
    {"url", FLAG_TEXT, AT(client.url), "URL", "http://127.0.0.1:4040",
     .help = "The HTTP address of fornax or Pyroscope"},
    {"tenant", FLAG_TEXT, AT(client.tenant), "ID", .help = "The tenant; a|b reads several"},
    ACCESS_FLAGS,
    {"timeout", FLAG_DURATION, AT(client.timeout), "DURATION", "5m",
     .help = "For each request; 0 waits for ever"},
    {0},
};

bool remote_check(const struct remote_settings *settings, struct status *st) {
    const struct client_options *client = &settings->client;
    if (!web_has_scheme(client->url))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "--url must begin with http:// or https://");
    if (client->token && client->username)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "give --token or --username, not both");
    if (client->password && !client->username)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "--password needs --username");
    return true;
}

bool remote_open(struct remote *remote, const struct remote_settings *settings, struct status *st) {
    struct client_options options = settings->client;
    options.headers = settings->headers.at;
    options.header_count = settings->headers.len;
    remote->client = client_new(&options, st);
    if (!remote->client)
        return false;
    /* A proxy may hide the route. What Pyroscope offers then still works. */
    struct buf info = {0};
    bool answered = client_send(remote->client, REMOTE_BUILD_INFO, NULL, STR(""), &info, st);
    remote->is_fornax = answered && str_contains(buf_view(&info), STR("\"fornax\""));
    buf_release(&info);
    return answered || (st->code != STATUS_UNAVAILABLE && st->code != STATUS_DEADLINE_EXCEEDED);
}

void remote_close(struct remote *remote) {
    client_free(remote->client);
    *remote = (struct remote){0};
}
