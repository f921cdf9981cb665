#include "pkg/rpc/fetch_url.h"

enum { HTTP_PORT = 80, HTTPS_PORT = 443, LONGEST_HOST = 255 };

static bool refuse(const char *cause, struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "the URL %s", cause);
}

static bool is_host(struct str host) {
    if (host.len > LONGEST_HOST)
        return false;
    if (str_has_prefix(host, STR("[")) && str_has_suffix(host, STR("]")))
        return str_is_word(str_slice(host, 1, host.len - 1), ":.");
    return str_is_word(host, "-._");
}

static bool read_address(struct str address, struct fetch_url *out, struct status *st) {
    size_t colon = str_has_suffix(address, STR("]")) ? STR_NONE : str_find_last(address, STR(":"));
    uint64_t port = str_has_suffix(out->scheme, STR("https")) ? HTTPS_PORT : HTTP_PORT;
    if (colon != STR_NONE && !str_to_u64(str_slice(address, colon + 1, address.len), &port))
        port = 0;
    if (!port || port > UINT16_MAX)
        return refuse("has a port that is not a number from 1 to 65535", st);
    out->port = (unsigned)port;
    out->host = str_slice(address, 0, colon);
    return is_host(out->host) || refuse("names no valid host", st);
}

bool fetch_url_parse(struct str text, struct fetch_url *out, struct status *st) {
    *out = (struct fetch_url){.scheme = STR("http")};
    for (size_t i = 0; i < text.len; i++)
        if ((unsigned char)text.ptr[i] <= ' ' || text.ptr[i] == '\x7f')
            return refuse("has a space or a control character", st);
    size_t mark = str_find(text, STR("://"));
    if (mark != STR_NONE && str_is_word(str_slice(text, 0, mark), "+")) {
        out->scheme = str_slice(text, 0, mark);
        text = str_slice(text, mark + 3, text.len);
        (void)str_take_run(&text, "/", true);
    }
    struct str address = str_take_run(&text, "/?#", false), fragment;
    /* Half of such a password would pass for the host or the path, and be shown. */
    if (str_contains(text, STR("@")))
        return refuse("has an @ after its host: write that as %40, and in a password write / ? and "
                      "# as %2F, %3F and %23",
                      st);
    size_t at = str_find_last(address, STR("@"));
    if (at != STR_NONE) {
        out->login = str_slice(address, 0, at);
        address = str_slice(address, at + 1, address.len);
    }
    (void)str_cut(text, '#', &text, &fragment);
    (void)str_cut(text, '?', &out->path, &out->query);
    return read_address(address, out, st);
}

bool fetch_url_is_web(const struct fetch_url *url) {
    return str_is(url->scheme, "http") || str_is(url->scheme, "https");
}

void fetch_url_write_address(const struct fetch_url *url, struct buf *out) {
    buf_str(out, url->host);
    buf_printf(out, ":%u", url->port);
}

void fetch_url_write(const struct fetch_url *url, struct buf *out) {
    buf_str(out, url->scheme);
    buf_text(out, "://");
    for (size_t i = 0; i < url->login.len; i++) {
        if (url->login.ptr[i] == '@')
            buf_text(out, "%40"); /* curl would end the login there */
        else
            buf_byte(out, url->login.ptr[i]);
    }
    buf_text(out, url->login.len ? "@" : "");
    fetch_url_write_address(url, out);
    buf_str(out, url->path);
    buf_text(out, url->query.len ? "?" : "");
    buf_str(out, url->query);
}
