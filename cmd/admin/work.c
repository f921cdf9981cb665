#include "cmd/admin/work.h"

#include "pkg/codec/when.h"
#include "pkg/format/units.h"
#include "pkg/sys/terminal.h"
#include "querier/engine/stats.h"

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

bool admin_verify(struct admin *admin, struct status *st) {
    struct verification v = {
        .drop_damaged = admin->settings->drop_damaged, .found = admin->note, .arg = admin};
    bool ok = store_verify(admin->store, &v, progress_line_begin(&admin->line, "verifying"), st);
    if (ok && v.damaged && !v.drop_damaged)
        return status_fail(st, STATUS_DATA_LOSS,
                           "damage in %zu of %zu blocks and logs; restore them from a backup, or "
                           "give up what they hold with --drop-damaged",
                           v.damaged, v.blocks + v.logs);
    buf_printf(&admin->out, "%zu block%s and %zu log%s checked: ", v.blocks, plural(v.blocks),
               v.logs, plural(v.logs));
    if (v.damaged)
        buf_printf(&admin->out, "%zu damaged, and dropped\n", v.damaged);
    else
        buf_text(&admin->out, "all sound\n");
    return ok;
}

static void write_time(struct buf *out, int64_t time) {
    buf_printf(out, "%-20s  ", when_format(time).text);
}

static void write_entry(void *out, const struct inventory_entry *entry) {
    buf_printf(out, "%-45s  ", entry->name);
    write_time(out, entry->times.min);
    if (entry->kind == INVENTORY_LOG) {
        buf_text(out, "(opened then, and not yet sealed)\n");
        return;
    }
    write_time(out, entry->times.max);
    buf_printf(out, "%10lld  %13lld  %10s  ", (long long)entry->rows, (long long)entry->samples,
               entry->kind == INVENTORY_BLOCK ? units_format(STR("bytes"), entry->size).text : "");
    terminal_write(out, entry->owner);
    buf_byte(out, '\n');
}

static void write_summary(const struct inventory *inventory, struct buf *out) {
    buf_printf(out, "%zu block%s of %s", inventory->blocks, plural(inventory->blocks),
               units_format(STR("bytes"), inventory->size).text);
    if (inventory->samples)
        buf_printf(out, ", %.2f bytes a sample",
                   (double)inventory->size / (double)inventory->samples);
    buf_printf(out, "; %zu log%s; generation %lld\n", inventory->logs, plural(inventory->logs),
               (long long)inventory->generation);
}

static bool list_objects(struct admin *admin, struct status *st) {
    bool services = admin->settings->services;
    struct buf *out = &admin->out;
    buf_printf(out, "%-45s  %-20s  %-20s  %10s  %13s  %10s  TENANT%s\n", "OBJECT", "FROM", "UNTIL",
               "ROWS", "SAMPLES", "SIZE", services ? ", SERVICE" : "");
    struct inventory inventory = {.visit = write_entry, .arg = out, .with_partitions = services};
    if (!store_inspect(admin->store, &inventory, st))
        return false;
    write_summary(&inventory, out);
    return true;
}

/* A running server may merge a block away before its services are read. */
bool admin_inspect(struct admin *admin, struct status *st) {
    enum { MOST_TRIES = 8 };
    for (int tries = 1; !list_objects(admin, st); tries++) {
        if (st->code != STATUS_STALE || tries == MOST_TRIES ||
            !cancel_check(admin->line.progress.cancel, st))
            return false;
        buf_release(&admin->out);
    }
    return true;
}

bool admin_compact(struct admin *admin, struct status *st) {
    const struct progress *progress = progress_line_begin(&admin->line, "compacting");
    bool ok = store_seal(admin->store, st) && store_compact(admin->store, true, progress, st);
    struct inventory inventory = {0};
    if (!ok || !store_inspect(admin->store, &inventory, st))
        return false;
    write_summary(&inventory, &admin->out);
    return true;
}

struct row_count {
    const struct selection *selection;
    uint64_t rows;
};

static bool count_rows(void *arg, const struct reader *reader, struct status *st) {
    struct row_count *count = arg;
    struct selection_usage usage;
    if (!stats_usage(reader, count->selection, &usage, st))
        return false;
    count->rows = usage.recent.sum.profiles + usage.long_term.sum.profiles;
    return true;
}

bool admin_delete(struct admin *admin, struct status *st) {
    const struct admin_settings *s = admin->settings;
    struct selector selector = {0};
    struct str tenant = str_from(s->tenant);
    struct selection selection = {&tenant, 1, &selector, .start = s->times.min,
                                  .end = s->times.max};
    struct querier querier = {.source = store_source(admin->store)};
    struct row_count count = {.selection = &selection};
    const struct progress *progress = progress_line_begin(&admin->line, "rewriting");
    bool ok = selector_parse(&selector, str_from(admin->selector), st);
    if (ok && s->dry_run)
        ok = read_run(&querier, progress->cancel, count_rows, &count, st);
    else if (ok)
        ok = store_delete(admin->store, &selection, progress, &count.rows, st);
    selector_release(&selector);
    buf_printf(&admin->out, "%s %llu row%s\n", s->dry_run ? "would delete" : "deleted",
               (unsigned long long)count.rows, plural(count.rows));
    return ok;
}
