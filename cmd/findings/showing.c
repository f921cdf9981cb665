#include "cmd/findings/showing.h"

#include <inttypes.h>

#include "pkg/base/clock.h"
#include "pkg/codec/percent.h"
#include "pkg/codec/when.h"
#include "pkg/model/selector.h"
#include "pkg/sys/terminal.h"

#define BARE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:/@+"

static bool is_printable(struct str text) {
    struct buf shown = {0};
    terminal_write(&shown, text);
    bool same = str_equal(buf_view(&shown), text);
    buf_release(&shown);
    return same;
}

static void write_quoted(struct str word, struct buf *out) {
    buf_byte(out, '\'');
    for (size_t i = 0; i < word.len; i++) {
        if (word.ptr[i] == '\'')
            buf_text(out, "'\\''");
        else
            buf_byte(out, word.ptr[i]);
    }
    buf_byte(out, '\'');
}

static void write_escaped(struct str word, struct buf *out) {
    buf_text(out, "$'");
    for (size_t i = 0; i < word.len; i++) {
        unsigned char byte = (unsigned char)word.ptr[i];
        if (byte < ' ' || byte > '~' || strchr("'\\!", byte))
            buf_printf(out, "\\%03o", byte);
        else
            buf_byte(out, word.ptr[i]);
    }
    buf_byte(out, '\'');
}

static void write_word(struct str word, struct buf *out) {
    struct str rest = word;
    if (str_take_run(&rest, BARE_CHARACTERS, true).len && !rest.len)
        buf_str(out, word);
    else if (is_printable(word))
        write_quoted(word, out);
    else
        write_escaped(word, out);
}

/* Nothing if the value is empty. One that looks like a flag is joined to its own. */
static void write_flag(const char *name, struct str value, struct buf *out) {
    if (!value.len)
        return;
    buf_printf(out, " --%s%c", name, value.ptr[0] == '-' ? '=' : ' ');
    write_word(value, out);
}

static void write_time(const char *flag, int64_t milliseconds, struct buf *out) {
    int64_t time = when_scale(milliseconds, CLOCK_MILLISECOND);
    struct when_text when = milliseconds % 1000 ? when_format_ms(time) : when_format(time);
    write_flag(flag, str_from(when.text), out);
}

/* Without a user and a password, and without slashes at its end. */
static void write_server(const struct inquiry *inquiry, struct buf *out) {
    struct str url = str_from(inquiry->client->url);
    size_t host = str_find(url, STR("://")) + 3;
    size_t at = str_find_last(url, STR("@"));
    buf_str(out, str_slice(url, 0, host));
    while (str_has_suffix(url, STR("/")))
        url.len--;
    buf_str(out, str_slice(url, at == STR_NONE ? host : at + 1, url.len));
}

static struct str tenant_of(const struct inquiry *inquiry, const Querier__V1__Finding *finding) {
    return str_from(*finding->tenant ? finding->tenant : inquiry->client->tenant);
}

void showing_write_command(const struct inquiry *inquiry, const Querier__V1__Finding *finding,
                           struct buf *out) {
    const Querier__V1__FindingSide *side = finding->selection, *baseline = finding->baseline;
    bool same_range = side->start == baseline->start && side->end == baseline->end;
    buf_text(out, "fornax diff ");
    if (same_range || strcmp(side->label_selector, baseline->label_selector) != 0) {
        write_word(str_from(baseline->label_selector), out);
        buf_byte(out, ' ');
    }
    write_word(str_from(side->label_selector), out);
    write_flag("type", str_from(finding->profile_typeid), out);
    if (finding->kind != QUERIER__V1__FINDING_KIND__FINDING_KIND_MOVED) /* the table has both */
        write_flag("function", str_from(finding->function), out);
    write_time("from", side->start, out);
    write_time("until", side->end, out);
    if (!same_range) {
        write_time("baseline-from", baseline->start, out);
        write_time("baseline-until", baseline->end, out);
    }
    struct buf server = {0};
    write_server(inquiry, &server);
    write_flag("url", buf_view(&server), out);
    out->failed |= server.failed;
    buf_release(&server);
    write_flag("tenant", tenant_of(inquiry, finding), out);
    write_flag("username", str_from(inquiry->client->username), out);
    write_flag("tls-ca", str_from(inquiry->client->ca_file), out);
}

static void write_parameter(const char *name, struct str value, struct buf *out) {
    if (!value.len)
        return;
    buf_printf(out, "&%s=", name);
    percent_encode(out, value);
}

/* The side's matchers in braces, without that of the service. To the page, "*" is every service. */
static bool write_labels(const Querier__V1__FindingSide *side, struct str service, struct buf *out,
                         struct status *st) {
    struct selector all = {0}, others = {0};
    bool ok = selector_parse(&all, str_from(side->label_selector), st);
    for (size_t i = 0; ok && i < all.len; i++) {
        const struct matcher *matcher = &all.at[i];
        bool is_own = str_is(matcher->name, LABEL_SERVICE) && matcher->op == MATCH_EQUAL &&
                      str_equal(matcher->value, service);
        if (!is_own || str_is(service, "*"))
            ok = vec_push(&others, *matcher, st);
    }
    selector_write(&others, out);
    vec_release(&others);
    selector_release(&all);
    return ok && buf_ok(out, st);
}

static struct str without_braces(const struct buf *selector) {
    return str_slice(buf_view(selector), 1, selector->len - 1);
}

static bool write_both_labels(const Querier__V1__Finding *finding, struct buf *out,
                              struct status *st) {
    struct str service = str_from(finding->service_name);
    struct buf own = {0}, baseline = {0};
    bool ok = write_labels(finding->selection, service, &own, st) &&
              write_labels(finding->baseline, service, &baseline, st);
    if (ok)
        write_parameter("labels", without_braces(&own), out);
    if (ok && !str_equal(buf_view(&own), buf_view(&baseline))) {
        struct str bare = without_braces(&baseline);
        write_parameter("baselineLabels", bare.len ? bare : STR("{}"), out);
    }
    buf_release(&own);
    buf_release(&baseline);
    return ok;
}

/* A range of the page cannot be one instant. */
static int64_t end_of(const Querier__V1__FindingSide *side) {
    return side->end > side->start ? side->end : when_add(side->start, 1);
}

bool showing_write_link(const struct inquiry *inquiry, const Querier__V1__Finding *finding,
                        struct buf *out, struct status *st) {
    write_server(inquiry, out);
    buf_text(out, "/?compare=true");
    write_parameter("tenant", tenant_of(inquiry, finding), out);
    write_parameter("service", str_from(finding->service_name), out);
    write_parameter("type", str_from(finding->profile_typeid), out);
    write_parameter("function", str_from(finding->function), out);
    if (!write_both_labels(finding, out, st))
        return false;
    buf_printf(out, "&from=%" PRId64 "&until=%" PRId64, inquiry->start, inquiry->end);
    buf_printf(out, "&range=%" PRId64 "-%" PRId64, finding->selection->start,
               end_of(finding->selection));
    buf_printf(out, "&baselineFrom=%" PRId64 "&baselineUntil=%" PRId64, finding->baseline->start,
               end_of(finding->baseline));
    return true;
}
