#include "cmd/findings/text.h"

#include <inttypes.h>
#include <math.h>

#include "cmd/findings/amount.h"
#include "cmd/report/listings.h"
#include "pkg/base/clock.h"
#include "pkg/codec/when.h"
#include "pkg/sys/terminal.h"

#define KIND(name) QUERIER__V1__FINDING_KIND__FINDING_KIND_##name

enum { MOST_CALLERS = 2 };

static const struct kind {
    const char *title, *verb;
    bool is_fault;
} kinds[] = {
    /* A kind that only a newer server knows does not pass a gate. */
    [KIND(UNSPECIFIED)] = {"Finding", "Costs", true},
    [KIND(REGRESSION)] = {"Regression", "Costs", true},
    [KIND(OUTLIER)] = {"Outlier", "Costs", true},
    [KIND(LEAK)] = {"Leak", "Grows by", true},
    [KIND(IMPROVEMENT)] = {"Improvement", "Saves", false},
    [KIND(MOVED)] = {"Moved", "Moves", false},
};

static const struct kind *kind_of(const Querier__V1__Finding *finding) {
    return &kinds[(size_t)finding->kind < COUNT_OF(kinds) ? finding->kind : KIND(UNSPECIFIED)];
}

bool finding_is_fault(const Querier__V1__Finding *finding) {
    return kind_of(finding)->is_fault && !finding->until;
}

static void write_name(const char *before, const char *name, struct buf *out) {
    buf_text(out, before);
    terminal_write(out, str_from(name));
}

static void write_service(const char *name, const char *tenant, struct buf *out) {
    write_name("", name, out);
    if (*tenant)
        write_name(" of tenant ", tenant, out);
}

/* As --type takes it. */
static void write_type(const struct profile_type *type, struct buf *out) {
    terminal_write(out, type->name);
    buf_byte(out, ':');
    terminal_write(out, type->sample_type);
}

static struct when_text time_of(int64_t milliseconds) {
    return when_format(when_scale(milliseconds, CLOCK_MILLISECOND));
}

static void write_heading(const Querier__V1__Finding *finding, const struct profile_type *type,
                          struct buf *out) {
    buf_printf(out, "%s in ", kind_of(finding)->title);
    write_service(finding->service_name, finding->tenant, out);
    write_name(": ", finding->function, out);
    if (*finding->moved_from)
        write_name(", from ", finding->moved_from, out);
    buf_printf(out, "\n  %s ", kind_of(finding)->verb);
    amount_write(type, finding->is_level, finding->cost, out);
    buf_text(out, finding->kind == KIND(LEAK) ? " an hour, " : ", ");
    amount_write_part_of_service(finding->share, out);
    buf_byte(out, ' ');
    write_type(type, out);
    buf_byte(out, '\n');
}

static void write_origin(const Querier__V1__Finding *finding, struct buf *out) {
    buf_printf(out, "  %s %s", finding->until ? "Over: from" : "Since",
               time_of(finding->since).text);
    if (finding->until)
        buf_printf(out, " until %s", time_of(finding->until).text);
    buf_text(out, ", in ");
    amount_write_count(finding->instances, "instance", out);
    if (finding->n_labels) {
        buf_text(out, " with ");
        listings_write_label_set(finding->labels, finding->n_labels, out);
    }
    buf_byte(out, '\n');
}

static void write_values(const Querier__V1__Finding *finding, const struct profile_type *type,
                         struct buf *out) {
    const struct {
        const char *words;
        double value;
    } parts[] = {
        {finding->with_callees ? "  Total " : "  Self ", finding->after},
        {" an instance (95%: ", finding->after_low},
        {" to ", finding->after_high},
        {"), against ", finding->before},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buf_text(out, parts[i].words);
        amount_write(type, finding->is_level, fmax(parts[i].value, 0), out);
    }
    buf_text(out, finding->kind == KIND(OUTLIER) ? " in its siblings\n" : " before\n");
}

static void write_callers(const Querier__V1__Finding *finding, struct buf *out) {
    for (size_t i = 0; i < finding->n_callers && i < MOST_CALLERS; i++) {
        write_name(i ? " and " : "  Through ", finding->callers[i]->name, out);
        buf_text(out, " (");
        amount_write_share(finding->callers[i]->share, out);
        buf_byte(out, ')');
    }
    buf_text(out, finding->n_callers ? "\n" : "");
}

static bool write_finding(const struct inquiry *inquiry, const Querier__V1__Finding *finding,
                          struct buf *out, struct status *st) {
    struct profile_type type;
    if (!finding->selection || !finding->baseline)
        return status_fail(st, STATUS_UNKNOWN, "the server gave a finding without its two sides");
    if (!profile_type_parse(str_from(finding->profile_typeid), &type, st))
        return false;
    write_heading(finding, &type, out);
    write_origin(finding, out);
    write_values(finding, &type, out);
    write_callers(finding, out);
    buf_text(out, "  $ ");
    showing_write_command(inquiry, finding, out);
    buf_text(out, "\n  ");
    if (!showing_write_link(inquiry, finding, out, st))
        return false;
    buf_text(out, "\n\n");
    return true;
}

struct examinations {
    Querier__V1__Examination *const *at;
    size_t len;
};

struct reach {
    uint64_t profiles;
    size_t judged;
    double least, most; /* of the smallest shares of those */
};

static struct reach reach_of(struct examinations examined) {
    struct reach reach = {.least = INFINITY};
    for (size_t i = 0; i < examined.len; i++) {
        const Querier__V1__Examination *one = examined.at[i];
        reach.profiles += one->profiles;
        reach.judged += !*one->cannot_tell;
        if (*one->cannot_tell || !one->smallest_share)
            continue;
        reach.least = fmin(reach.least, one->smallest_share);
        reach.most = fmax(reach.most, one->smallest_share);
    }
    return reach;
}

static void write_smallest(struct reach reach, bool is_level, struct buf *out) {
    buf_text(out, is_level ? " Growth of about " : " A step of about ");
    amount_write_share(reach.least, out);
    if (reach.most > 1.1 * reach.least) {
        buf_text(out, " to ");
        amount_write_share(reach.most, out);
    }
    buf_printf(out, " of a service%s would show.", is_level ? " an hour" : "");
}

static void write_unsure(struct examinations examined, uint64_t limit, struct buf *out) {
    uint64_t count = 0;
    for (size_t i = 0; i < examined.len; i++) {
        const Querier__V1__Examination *one = examined.at[i];
        if (!*one->cannot_tell || ++count > limit)
            continue;
        buf_text(out, "    Cannot tell of ");
        write_service(one->service_name, one->tenant, out);
        write_name(": ", one->cannot_tell, out);
        buf_byte(out, '\n');
    }
    if (count > limit)
        buf_printf(out, "    Nor of %" PRIu64 " more; --limit -1 lists all\n", count - limit);
}

/* They are all of one type. */
static bool write_examined(struct examinations examined, int64_t limit, struct buf *out,
                           struct status *st) {
    struct profile_type type;
    if (!profile_type_parse(str_from(examined.at[0]->profile_typeid), &type, st))
        return false;
    struct reach reach = reach_of(examined);
    buf_text(out, "  ");
    write_type(&type, out);
    buf_text(out, ": ");
    amount_write_count(reach.profiles, "profile", out);
    buf_text(out, " of ");
    amount_write_count(examined.len, "service", out);
    buf_byte(out, '.');
    if (reach.most)
        write_smallest(reach, examined.at[0]->is_level, out);
    buf_byte(out, '\n');
    write_unsure(examined, (uint64_t)limit, out);
    return true;
}

static void write_verdict(const struct inquiry *inquiry,
                          const Querier__V1__SelectFindingsResponse *answer, struct buf *out) {
    size_t judged = reach_of((struct examinations){answer->examined, answer->n_examined}).judged;
    if (answer->findings_total)
        amount_write_count(answer->findings_total, "finding", out);
    else if (judged == answer->n_examined)
        buf_text(out, "Nothing found");
    else
        buf_text(out, judged ? "Nothing found in what could be judged" : "Cannot tell");
    buf_printf(out, ", from %s to %s.", time_of(inquiry->start).text, time_of(inquiry->end).text);
    if (answer->n_findings < answer->findings_total)
        buf_printf(out, " Shown: %zu; --limit -1 gives all.", answer->n_findings);
    buf_byte(out, '\n');
}

static bool write_findings(const struct inquiry *inquiry,
                           const Querier__V1__SelectFindingsResponse *answer, bool faults,
                           struct buf *out, struct status *st) {
    for (size_t i = 0; i < answer->n_findings; i++)
        if (finding_is_fault(answer->findings[i]) == faults &&
            !write_finding(inquiry, answer->findings[i], out, st))
            return false;
    return true;
}

bool findings_write_text(const struct inquiry *inquiry,
                         const Querier__V1__SelectFindingsResponse *answer, int64_t limit,
                         struct buf *out, struct status *st) {
    if (!write_findings(inquiry, answer, true, out, st) ||
        !write_findings(inquiry, answer, false, out, st))
        return false;
    write_verdict(inquiry, answer, out);
    for (size_t first = 0, next = 0; first < answer->n_examined; first = next) {
        const char *type = answer->examined[first]->profile_typeid;
        while (next < answer->n_examined &&
               strcmp(answer->examined[next]->profile_typeid, type) == 0)
            next++;
        struct examinations of_type = {answer->examined + first, next - first};
        if (!write_examined(of_type, limit, out, st))
            return false;
    }
    return true;
}
