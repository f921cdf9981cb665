#include "cmd/admin/work.h"

#include "cmd/admin/progress.h"
#include "cmd/command.h"
#include "pkg/codec/when.h"
#include "pkg/format/units.h"
#include "pkg/sys/terminal.h"
#include "querier/engine/read.h"
#include "store/block/block.h"
#include "store/encoding/keys.h"

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

static void tell_damage(void *line, const char *damage) {
    progress_line_clear(line);
    command_note("%s", damage);
}

bool admin_verify(struct admin *admin, struct status *st) {
    struct progress_line line;
    progress_line_init(&line, "verifying");
    struct verification v = {
        .drop_damaged = admin->settings->drop_damaged, .found = tell_damage, .arg = &line};
    bool ok = store_verify(admin->store, &v, &line.progress, st);
    progress_line_clear(&line);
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

static void write_line(struct buf *out, const char *name, struct time_range times, int64_t rows,
                       int64_t samples, const char *size, struct str owner) {
    buf_printf(out, "%-45s  ", name);
    write_time(out, times.min);
    write_time(out, times.max);
    buf_printf(out, "%10lld  %13lld  %10s  ", (long long)rows, (long long)samples, size);
    terminal_write(out, owner);
    buf_byte(out, '\n');
}

static bool write_services(struct store *store, const struct block_meta *meta, struct buf *out,
                           struct status *st) {
    struct block block = store_block(store, meta);
    struct cache_pin *pin = NULL;
    const struct block_footer *footer = block_footer(&block, &pin, st);
    for (size_t i = 0; footer && i < footer->parts.len; i++) {
        const struct block_part *part = &footer->parts.at[i];
        write_line(out, "", part->times, part->rows, part->samples, "", part->service);
    }
    cache_unpin(pin);
    return footer != NULL;
}

static void write_log(const struct log_meta *log, struct buf *out) {
    char id[2 * sizeof log->id + 1];
    str_hex(log->id.bytes, sizeof log->id, id);
    buf_printf(out, KEY_LOGS "%-40s  ", id);
    write_time(out, log->created);
    buf_text(out, "(opened then, and not yet sealed)\n");
}

static void write_summary(const struct manifest *manifest, struct buf *out) {
    int64_t size = 0, samples = 0;
    for (size_t i = 0; i < manifest->blocks.len; i++) {
        size += manifest->blocks.at[i].size;
        samples += manifest->blocks.at[i].samples;
    }
    buf_printf(out, "%zu block%s of %s", manifest->blocks.len, plural(manifest->blocks.len),
               units_format(STR("bytes"), size).text);
    if (samples)
        buf_printf(out, ", %.2f bytes a sample", (double)size / (double)samples);
    buf_printf(out, "; %zu log%s; generation %lld\n", manifest->logs.len,
               plural(manifest->logs.len), (long long)manifest->generation);
}

bool admin_inspect(struct admin *admin, struct status *st) {
    bool services = admin->settings->services;
    struct buf *out = &admin->out;
    struct manifest manifest = {0};
    bool ok = manifest_get(admin->bucket, &manifest, st);
    block_metas_sort(&manifest.blocks);
    buf_printf(out, "%-45s  %-20s  %-20s  %10s  %13s  %10s  TENANT%s\n", "OBJECT", "FROM", "UNTIL",
               "ROWS", "SAMPLES", "SIZE", services ? ", SERVICE" : "");
    for (size_t i = 0; ok && i < manifest.blocks.len; i++) {
        const struct block_meta *block = &manifest.blocks.at[i];
        write_line(out, key_of_block(&block->id).text, block->times, block->rows, block->samples,
                   units_format(STR("bytes"), block->size).text, block->tenant);
        ok = !services || write_services(admin->store, block, out, st);
    }
    for (size_t i = 0; i < manifest.logs.len; i++)
        write_log(&manifest.logs.at[i], out);
    write_summary(&manifest, out);
    manifest_release(&manifest);
    return ok;
}

bool admin_compact(struct admin *admin, struct status *st) {
    struct progress_line line;
    struct manifest manifest = {0};
    progress_line_init(&line, "compacting");
    bool ok = store_seal(admin->store, st) &&
              store_compact(admin->store, true, &line.progress, st) &&
              manifest_get(admin->bucket, &manifest, st);
    progress_line_clear(&line);
    write_summary(&manifest, &admin->out);
    manifest_release(&manifest);
    return ok;
}

struct counting {
    const struct selection *selection;
    uint64_t rows;
};

static bool count_rows(void *arg, const struct reader *reader, struct status *st) {
    struct counting *counting = arg;
    struct read_analysis analysis;
    bool ok = read_analyze(reader, counting->selection, &analysis, st);
    counting->rows = analysis.heads.profiles + analysis.blocks.profiles;
    return ok;
}

bool admin_delete(struct admin *admin, struct status *st) {
    const struct admin_settings *s = admin->settings;
    struct selector selector = {0};
    struct str tenant = str_from(s->tenant);
    struct selection selection = {&tenant, 1, &selector, .start = s->times.min,
                                  .end = s->times.max};
    struct counting counting = {.selection = &selection};
    struct progress_line line;
    progress_line_init(&line, "rewriting");
    bool ok =
        selector_parse(&selector, str_from(admin->selector), st) &&
        (s->dry_run
             ? read_run(&(struct querier){.store = admin->store}, NULL, count_rows, &counting, st)
             : store_delete(admin->store, &selection, &line.progress, &counting.rows, st));
    progress_line_clear(&line);
    selector_release(&selector);
    buf_printf(&admin->out, "%s %llu row%s\n", s->dry_run ? "would delete" : "deleted",
               (unsigned long long)counting.rows, plural(counting.rows));
    return ok;
}
