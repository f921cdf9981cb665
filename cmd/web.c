#include "cmd/web.h"

#include <stdlib.h>
#include <unistd.h>

#include "cmd/command.h"
#include "ingest/scrape/kind.h"
#include "pkg/base/clock.h"
#include "pkg/base/intern.h"
#include "pkg/rpc/fetch.h"

enum {
    LARGEST_BODY = 1 << 30,
    USUAL_CPU_SECONDS = 30, /* Go's, where the URL gives none */
    MOST_SECONDS = 86400,
    PATIENCE_SECONDS = 60, /* beyond those that the profile takes */
};

static bool begins_with_address(struct str text) {
    struct str address = str_take_run(&text, "/?", false);
    size_t colon = str_find_last(address, STR(":"));
    uint64_t port;
    return colon && colon != STR_NONE &&
           str_to_u64(str_slice(address, colon + 1, address.len), &port);
}

bool web_has_scheme(const char *text) {
    return str_has_prefix(str_from(text), STR("http://")) ||
           str_has_prefix(str_from(text), STR("https://"));
}

bool web_is_url(const char *operand) {
    return web_has_scheme(operand) ||
           (begins_with_address(str_from(operand)) && access(operand, F_OK) != 0);
}

static bool parse(const char *operand, struct fetch_url *out, struct status *st) {
    if (!fetch_url_parse(str_from(operand), out, st))
        return false;
    if (out->path.len <= 1)
        out->path = STR("/debug/pprof/profile");
    return true;
}

bool web_url_of(const char *operand, struct fetch_url *out) {
    struct status ignored;
    return web_is_url(operand) && parse(operand, out, &ignored);
}

const char *web_name(const char *operand) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct strtab names;
    const char *name = "a URL";
    struct fetch_url url;
    if (!web_url_of(operand, &url))
        return name;
    struct buf text = {0};
    struct status ignored;
    uint32_t id;
    url.login = url.query = STR("");
    fetch_url_write(&url, &text);
    pthread_mutex_lock(&lock);
    if (!text.failed && strtab_intern(&names, buf_view(&text), &id, &ignored))
        name = names.at[id].ptr;
    pthread_mutex_unlock(&lock);
    buf_release(&text);
    return name;
}

/* How long the server will record before it answers. */
static int64_t seconds_of(const struct fetch_url *url) {
    for (struct str rest = url->query, parameter, name, value; rest.len;) {
        int64_t seconds;
        (void)str_cut(rest, '&', &parameter, &rest);
        (void)str_cut(parameter, '=', &name, &value);
        if (str_is(name, "seconds") && str_to_i64(value, &seconds) && seconds > 0)
            return seconds < MOST_SECONDS ? seconds : MOST_SECONDS;
    }
    enum scrape_kind kind;
    return kind_of_path(url->path, &kind) && kind == KIND_CPU ? USUAL_CPU_SECONDS : 0;
}

bool web_fetch(const char *operand, struct buf *body, struct status *st) {
    struct fetch_url url;
    if (!parse(operand, &url, st))
        return false;
    int64_t seconds = seconds_of(&url);
    if (seconds)
        command_note("%s: recording for %d s", web_name(operand), (int)seconds);
    struct fetch_options options = {.max_bytes = LARGEST_BODY, .ca_file = getenv("SSL_CERT_FILE")};
    struct fetcher *fetcher = fetcher_new(&options, st);
    int64_t deadline = clock_steady() + (seconds + PATIENCE_SECONDS) * CLOCK_SECOND;
    bool ok = fetcher && fetcher_get(fetcher, &url, deadline, body, st);
    fetcher_free(fetcher);
    return ok;
}
