#include "cmd/admin/work.h"

#include "cmd/admin/inspect.h"
#include "ingest/totals/pushed.h"
#include "querier/engine/stats.h"
#include "tenant/upkeep.h"

static struct upkeep_check check_of_uploads(struct admin *admin) {
    return (struct upkeep_check){admin->settings->drop_damaged, admin->line.progress.cancel,
                                 admin->note, .arg = admin};
}

bool admin_verify(struct admin *admin, struct status *st) {
    struct verification v = {
        .drop_damaged = admin->settings->drop_damaged, .found = admin->note, .arg = admin};
    bool ok = store_verify(admin->store, &v, progress_line_begin(&admin->line, "verifying"), st);
    struct upkeep_check uploads = check_of_uploads(admin), documents = uploads;
    ok = ok && upkeep_verify(admin->bucket, &uploads, st) &&
         tenants_verify(admin->bucket, &documents, st);
    size_t damaged = v.damaged + uploads.damaged + documents.damaged;
    if (ok && damaged && !v.drop_damaged)
        return status_fail(st, STATUS_DATA_LOSS,
                           "damage in %zu of the objects; restore them from a backup, or "
                           "give up what is damaged of them with --drop-damaged",
                           damaged);
    if (uploads.objects || uploads.damaged)
        buf_printf(&admin->out, "%zu upload%s of symbols checked: %s\n", uploads.objects,
                   plural(uploads.objects),
                   uploads.damaged ? "the damage was dropped" : "all sound");
    if (documents.objects)
        buf_printf(&admin->out, "%zu of the tenants' documents and files checked: %s\n",
                   documents.objects, documents.damaged ? "the damage was dropped" : "all sound");
    buf_printf(&admin->out, "%zu block%s and %zu log%s checked: ", v.blocks, plural(v.blocks),
               v.logs, plural(v.logs));
    if (v.damaged)
        buf_printf(&admin->out, "%zu damaged, and dropped into quarantine\n", v.damaged);
    else
        buf_text(&admin->out, "all sound\n");
    return ok;
}

bool admin_compact(struct admin *admin, struct status *st) {
    const struct progress *progress = progress_line_begin(&admin->line, "compacting");
    return store_seal(admin->store, st) && store_compact(admin->store, true, progress, st) &&
           inspect_summarise(admin, st);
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
    struct querier querier = {.source = store_whole_source(admin->store)};
    struct row_count count = {.selection = &selection};
    const struct progress *progress = progress_line_begin(&admin->line, "rewriting");
    struct aside_toll toll = {0};
    bool ok = selector_parse(&selector, str_from(admin->selector), st) &&
              store_count_aside(admin->store, &selection, &toll, st);
    if (ok && s->dry_run)
        ok = read_run(&querier, progress->cancel, count_rows, &count, st);
    else if (ok)
        ok = store_delete(admin->store, &selection, progress, &count.rows, st) &&
             pushed_forget(admin->bucket, &selection, st);
    size_t uploads = 0, documents = 0;
    if (ok && !selector.len && s->times.min <= 0 && s->times.max >= s->now)
        ok = upkeep_delete_tenant(admin->bucket, tenant, s->dry_run, &uploads, st) &&
             tenants_delete(admin->bucket, tenant, s->dry_run, &documents, st);
    selector_release(&selector);
    buf_printf(&admin->out, "%s %llu row%s", s->dry_run ? "would delete" : "deleted",
               (unsigned long long)count.rows, plural(count.rows));
    if (toll.expired_rows)
        buf_printf(&admin->out, ", and %llu in the trash", (unsigned long long)toll.expired_rows);
    if (toll.damaged)
        buf_printf(&admin->out, ", and %zu quarantined object%s that may have some", toll.damaged,
                   plural(toll.damaged));
    if (uploads)
        buf_printf(&admin->out, ", and %zu upload%s of symbols", uploads, plural(uploads));
    if (documents)
        buf_printf(&admin->out, ", and %zu of its documents and files", documents);
    buf_byte(&admin->out, '\n');
    return ok;
}

static void write_recovered(const char *verb, const struct recovery *recovery, struct buf *out) {
    buf_printf(out, "%s %zu block%s and %zu log%s", verb, recovery->blocks,
               plural(recovery->blocks), recovery->logs, plural(recovery->logs));
    if (recovery->damaged)
        buf_printf(out, "; %zu damaged, and set aside", recovery->damaged);
    buf_byte(out, '\n');
    inspect_write_policy(recovery->policy, out);
}

bool admin_undelete(struct admin *admin, struct status *st) {
    const struct policy_wish *wish = &admin->settings->wish;
    struct inventory before = {0};
    struct recovery recovery = {.found = admin->note, .arg = admin};
    if (!store_inspect(admin->store, &before, st) ||
        !store_undelete(admin->store, wish, &recovery,
                        progress_line_begin(&admin->line, "bringing back"), st))
        return false;
    if (!wish->has_age && recovery.policy.age != before.policy.age)
        admin->note(admin,
                    "the store's retention is again what it was before it was shortened; correct "
                    "the --retention of your servers too, or their next start shortens it again");
    if (recovery.has_restored_terms)
        admin->note(admin, "the tenants' retention is again what it was before the limits file cut "
                           "it; correct that file too, or its next change cuts it again");
    write_recovered("brought back", &recovery, &admin->out);
    struct inventory after = {0};
    if (!inspect_write_terms(admin, st) || !store_inspect(admin->store, &after, st))
        return false;
    if (after.expired)
        buf_printf(&admin->out,
                   "still in the trash: %zu older than the retention; to bring them back, give a "
                   "longer --retention, or raise the tenant's in the limits file\n",
                   after.expired);
    return true;
}

bool admin_rebuild(struct admin *admin, struct status *st) {
    struct rebuilding job = {.drop_damaged = admin->settings->drop_damaged,
                             .recovery = {.found = admin->note, .arg = admin}};
    if (!rebuild_manifest(admin->bucket, &job, progress_line_begin(&admin->line, "comparing"), st))
        return false;
    struct upkeep_check uploads = check_of_uploads(admin);
    if (!upkeep_rebuild(admin->bucket, &uploads, st))
        return false;
    if (!job.has_checkpoint)
        admin->note(admin, "there was no checkpoint, so the store's retention is not known; and if "
                           "the objects of an 'admin delete' were still there, delete again");
    write_recovered("listed", &job.recovery, &admin->out);
    if (job.replaced || job.deleted)
        buf_printf(&admin->out,
                   "left out: %zu replaced by others, and %zu from before a deletion\n",
                   job.replaced, job.deleted);
    if (job.gone)
        buf_printf(&admin->out, "not found: %zu that the old manifest lists\n", job.gone);
    return true;
}
