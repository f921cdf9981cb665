#include "cmd/symbol_sources.h"

#include "cmd/command.h"
#include "cmd/web.h"
#include "pkg/sys/log.h"

#define AT(member) FLAG_AT(struct symbol_sources, member)
const struct flag symbol_source_flags[] = {
    {"symbols", FLAG_LIST, AT(paths), "DIR",
     .help = "Name addresses from the programs, libraries and debug files at and below this path"},
    {"debuginfod-url", FLAG_LIST, AT(urls), "URL",
     .help = "Ask this debuginfod server for the others; no server is asked without it"},
    {"debuginfod-timeout", FLAG_DURATION, AT(timeout), "DURATION", "1m", .least = 1,
     .help = "Give up a debuginfod server that is silent for this long"},
    {"max-symbols-size", FLAG_SIZE, AT(max_size), "SIZE", "2GiB", .least = 1,
     .help = "Of a debug file that is uploaded or fetched"},
    {0},
};

bool symbol_sources_check(const struct symbol_sources *sources, struct status *st) {
    for (size_t i = 0; i < sources->urls.len; i++) {
        const char *url = sources->urls.at[i];
        if (!web_has_scheme(url) || strchr(url, ' '))
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "--debuginfod-url takes one URL that begins with http:// or "
                               "https://; repeat the flag for more");
    }
    return true;
}

static struct library_options options_of(const struct symbol_sources *s) {
    return (struct library_options){
        .paths = s->paths.at,
        .path_count = s->paths.len,
        .debuginfod = {s->urls.at, s->urls.len, s->timeout, s->max_size}};
}

static void tell_user(struct str subject, const char *trouble) {
    command_note("names for %.*s: %s", (int)subject.len, subject.ptr, trouble);
}

bool symbol_sources_open(const struct symbol_sources *sources, struct library **out,
                         struct status *st) {
    struct library_options options = options_of(sources);
    options.patience = CLOCK_DAY;
    options.tell = tell_user;
    *out = NULL;
    return !(sources->paths.len || sources->urls.len) || (*out = library_open(&options, st));
}

static void tell_log(struct str subject, const char *trouble) {
    static struct log_limit limit;
    if (log_allowed(&limit))
        log_warn("names are missing", LOG_STR("file", subject), LOG_TEXT("cause", trouble));
}

struct library *symbol_sources_serve(const struct symbol_sources *sources, struct bucket *bucket,
                                     int64_t patience, struct status *st) {
    struct library_options options = options_of(sources);
    options.bucket = bucket;
    options.watches = true;
    options.patience = patience < CLOCK_DAY ? patience : CLOCK_DAY;
    options.tell = tell_log;
    return library_open(&options, st);
}
