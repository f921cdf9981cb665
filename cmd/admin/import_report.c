#include "cmd/admin/import_report.h"

#include <inttypes.h>

#include "cmd/admin/inspect.h"
#include "cmd/command.h"
#include "pkg/base/size.h"
#include "pkg/codec/when.h"
#include "pkg/format/units.h"
#include "pkg/sys/terminal.h"

#define EXPIRES \
    "expires what is older than %s, and these profiles go back to %s. They are imported, but " \
    "queries will not see them, and a server puts them in the trash. To keep them, "

static void warn_of_age(struct admin *admin, struct str tenant, struct store_horizon horizon,
                        int64_t oldest) {
    long long days = (clock_unix() - oldest) / CLOCK_DAY + 2;
    progress_line_clear(&admin->line);
    if (horizon.is_tenants)
        command_note("the retention of tenant \"%.*s\" " EXPIRES
                     "give it %lldd, or 0 for ever, in the limits file of your servers; to leave "
                     "them out, use --from",
                     STR_ARG(tenant), when_format(horizon.time).text, when_format(oldest).text,
                     days);
    else
        command_note("the store's retention " EXPIRES
                     "run this with --retention %lldd, or 0 for ever, and give your servers no "
                     "shorter one; to leave them out, use --from",
                     when_format(horizon.time).text, when_format(oldest).text, days);
}

void import_warn_of_age(struct admin *admin, const struct import_plan *plan) {
    struct store_horizon common = {.time = INT64_MIN};
    int64_t oldest = INT64_MAX; /* of the tenants that have the store's retention */
    for (size_t i = 0; i < plan->days.len; i++) {
        const struct import_day *day = &plan->days.at[i];
        if (i && str_equal(day[-1].tenant, day->tenant))
            continue;
        struct store_horizon horizon = store_horizon(admin->store, day->tenant);
        if (horizon.is_tenants && day->times.min < horizon.time)
            warn_of_age(admin, day->tenant, horizon, day->times.min);
        if (!horizon.is_tenants && day->times.min < oldest) {
            oldest = day->times.min;
            common = horizon;
        }
    }
    if (oldest < common.time)
        warn_of_age(admin, STR(""), common, oldest);
}

static void warn_of_size(struct admin *admin, const struct inventory *inventory) {
    if (!inventory->policy.size || inventory->size <= inventory->policy.size)
        return;
    progress_line_clear(&admin->line);
    command_note("the store now has %s, and its retention keeps %s. A server deletes the oldest "
                 "blocks for good, unless it is started with a larger --retention-size, or 0",
                 units_format(STR("bytes"), inventory->size).text,
                 units_format(STR("bytes"), inventory->policy.size).text);
}

struct digits {
    char text[40];
    size_t first;
};

/* A month of a fleet's processor time does not fit in 64 bits. */
static struct digits digits_of(wide total) {
    struct digits d = {.first = sizeof d.text - 1};
    do
        d.text[--d.first] = (char)('0' + (int)(total % 10));
    while (total /= 10);
    return d;
}

static void write_padded(struct buf *out, struct str text, size_t width) {
    terminal_write(out, text);
    buf_printf(out, "%*s", (int)(width - text.len + 2), "");
}

static void write_table(const struct import_outcome *outcome, struct buf *out) {
    size_t tenants = STR("TENANT").len, types = STR("PROFILE TYPE").len;
    for (size_t i = 0; i < outcome->line_count; i++) {
        tenants = size_max(tenants, outcome->lines[i].tenant.len);
        types = size_max(types, outcome->lines[i].type.len);
    }
    write_padded(out, STR("TENANT"), tenants);
    write_padded(out, STR("PROFILE TYPE"), types);
    buf_printf(out, "%10s  %10s  %20s  %20s\n", "ROWS", "MISSING", "TOTAL IN PYROSCOPE",
               "TOTAL IN THE STORE");
    for (size_t i = 0; i < outcome->line_count; i++) {
        const struct import_totals *t = &outcome->lines[i].totals;
        struct digits theirs = digits_of(t->total), ours = digits_of(t->stored_total);
        write_padded(out, outcome->lines[i].tenant, tenants);
        write_padded(out, outcome->lines[i].type, types);
        buf_printf(out, "%10" PRIu64 "  %10" PRIu64 "  %20s  %20s\n", t->rows,
                   t->missing + t->trashed, theirs.text + theirs.first, ours.text + ours.first);
    }
}

static void write_counts(const struct import_outcome *outcome, struct buf *out) {
    const struct import_totals *all = &outcome->all;
    buf_printf(
        out, "imported %" PRIu64 " row%s; the store has %" PRIu64 " of the %" PRIu64 " selected\n",
        outcome->written, plural(outcome->written), all->rows - all->missing - all->trashed,
        all->rows);
    if (all->rivalled)
        buf_printf(out,
                   "other values in %" PRIu64 ": the store has rows of their series and time "
                   "that were pushed to it, or that Pyroscope has dropped since\n",
                   all->rivalled);
    if (all->expired)
        buf_printf(out,
                   "older than the retention: %" PRIu64 ", with %" PRIu64 " in the trash "
                   "already; --retention keeps them\n",
                   all->expired, all->trashed);
}

static bool judge(const struct import_outcome *outcome, struct status *st) {
    const struct import_totals *all = &outcome->all;
    if (outcome->faults)
        return status_fail(st, STATUS_DATA_LOSS,
                           "the import is not complete, for the %s above; mend that and run this "
                           "again. The rest is in the store",
                           outcome->faults == 1 ? "reason" : "reasons");
    if (all->missing)
        return status_fail(st, STATUS_DATA_LOSS,
                           "the store lacks %" PRIu64 " of Pyroscope's rows; run this again",
                           all->missing);
    return !all->altered ||
           status_fail(st, STATUS_DATA_LOSS,
                       "the store has %" PRIu64 " of Pyroscope's rows with other totals than "
                       "Pyroscope states for them",
                       all->altered);
}

bool import_report(struct admin *admin, const struct import_outcome *outcome, struct status *st) {
    struct inventory inventory = {0};
    if (outcome->line_count)
        write_table(outcome, &admin->out);
    write_counts(outcome, &admin->out);
    progress_line_clear(&admin->line);
    if (!inspect_summarise(admin, st) || !store_inspect(admin->store, &inventory, st) ||
        !command_print(&admin->out, st))
        return false;
    admin->out.len = 0;
    warn_of_size(admin, &inventory);
    return judge(outcome, st);
}
