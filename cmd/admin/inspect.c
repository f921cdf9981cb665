#include "cmd/admin/inspect.h"

#include "pkg/codec/quantity.h"
#include "pkg/codec/when.h"
#include "pkg/format/units.h"
#include "pkg/sys/terminal.h"

static void write_time(struct buf *out, int64_t time) {
    buf_printf(out, "%-20s  ", when_format(time).text);
}

static void write_entry(void *out, const struct inventory_entry *entry) {
    struct units_text size = units_format(STR("bytes"), entry->size);
    buf_printf(out, "%-45s  ", entry->name);
    if (entry->kind == INVENTORY_ASIDE && !entry->owner.len) {
        buf_printf(out, "%69s  %10s  (%s)\n", "", size.text, entry->reason);
        return;
    }
    write_time(out, entry->times.min);
    if (entry->kind == INVENTORY_LOG) {
        buf_text(out, "(opened then, and not yet sealed)\n");
        return;
    }
    write_time(out, entry->times.max);
    buf_printf(out, "%10lld  %13lld  %10s  ", (long long)entry->rows, (long long)entry->samples,
               entry->kind == INVENTORY_PARTITION ? "" : size.text);
    terminal_write(out, entry->owner);
    if (entry->kind == INVENTORY_ASIDE)
        buf_printf(out, " (%s)", entry->reason);
    buf_byte(out, '\n');
}

static void write_kept(struct policy policy, struct buf *out) {
    buf_text(out, policy.age ? quantity_of_duration(policy.age).text : "for ever");
    if (policy.size)
        buf_printf(out, ", within %s", units_format(STR("bytes"), policy.size).text);
    buf_byte(out, '\n');
}

void inspect_write_policy(struct policy policy, struct buf *out) {
    buf_text(out, "retention: ");
    write_kept(policy, out);
}

static void write_term(void *out, struct str tenant, struct policy own) {
    buf_text(out, tenant.len ? "retention of " : "retention of each tenant");
    terminal_write(out, tenant);
    buf_text(out, ", by the limits file: ");
    write_kept(own, out);
}

bool inspect_write_terms(struct admin *admin, struct status *st) {
    return store_inspect(admin->store,
                         &(struct inventory){.arg = &admin->out, .visit_terms = write_term}, st);
}

static void write_summary(const struct inventory *inventory, struct buf *out) {
    buf_printf(out, "%zu block%s of %s", inventory->blocks, plural(inventory->blocks),
               units_format(STR("bytes"), inventory->size).text);
    if (inventory->samples)
        buf_printf(out, ", %.2f bytes a sample",
                   (double)inventory->size / (double)inventory->samples);
    buf_printf(out, "; %zu log%s; generation %lld\n", inventory->logs, plural(inventory->logs),
               (long long)inventory->generation);
    if (inventory->in_trash || inventory->in_quarantine || inventory->waiting)
        buf_printf(out, "set aside: %s, with %zu in the trash, %zu in quarantine and %zu waiting\n",
                   units_format(STR("bytes"), inventory->aside_size).text, inventory->in_trash,
                   inventory->in_quarantine, inventory->waiting);
    inspect_write_policy(inventory->policy, out);
}

static bool take_and_summarise(struct admin *admin, struct inventory inventory, struct status *st) {
    if (!store_inspect(admin->store, &inventory, st))
        return false;
    write_summary(&inventory, &admin->out);
    return inspect_write_terms(admin, st);
}

bool inspect_summarise(struct admin *admin, struct status *st) {
    return take_and_summarise(admin, (struct inventory){0}, st);
}

static bool list_objects(struct admin *admin, struct status *st) {
    bool services = admin->settings->services;
    struct buf *out = &admin->out;
    buf_printf(out, "%-45s  %-20s  %-20s  %10s  %13s  %10s  TENANT%s\n", "OBJECT", "FROM", "UNTIL",
               "ROWS", "SAMPLES", "SIZE", services ? ", SERVICE" : "");
    struct inventory inventory = {.visit = write_entry, .arg = out, .with_partitions = services};
    return take_and_summarise(admin, inventory, st);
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
