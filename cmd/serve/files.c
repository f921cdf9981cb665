#include "cmd/serve/files.h"

#include "cmd/operand.h"
#include "ingest/file.h"
#include "pkg/base/clock.h"
#include "pkg/model/timeline.h"
#include "pkg/rpc/tenant.h"
#include "pkg/sys/log.h"

struct file_loader {
    struct ingester ingester;
    const struct flag_list *paths;
    int64_t end;
};

static bool load_file(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    const struct file_loader *loader = arg;
    const char *path = loader->paths->at[i];
    struct format_result file = {0};
    struct ingest_report report = {0};
    bool ok = operand_read(path, &(struct format_options){0}, &file, st);
    if (ok) {
        timeline_end_at(&file.profiles, loader->end);
        struct ingest_file_place place = {STR(DEFAULT_TENANT), .service = operand_service(path)};
        ok = ingest_file(&loader->ingester, place, NULL, &file, &report, st) ||
             status_wrap(st, "%s", operand_name(path));
    }
    if (ok) {
        uint64_t dropped = report.dropped_negative + report.dropped_bad_location;
        log_info("loaded", LOG_TEXT("file", operand_name(path)),
                 LOG_TEXT("format", file.format->name), LOG_STR("service", operand_service(path)),
                 LOG_NUMBER("samples", report.samples), LOG_NUMBER("dropped", dropped),
                 LOG_NUMBER("repaired", report.stacks_repaired));
        if (file.notes.len)
            log_warn("loaded with notes", LOG_TEXT("file", operand_name(path)),
                     LOG_STR("notes", str_trim(buf_view(&file.notes))));
    }
    format_result_release(&file);
    return ok;
}

bool serve_load_files(const struct ingester *ingester, const struct flag_list *paths,
                      struct status *st) {
    /* A whole second, so that a query whose end comes from `date +%s` finds them. */
    struct file_loader loader = {*ingester, paths, clock_unix() / CLOCK_SECOND * CLOCK_SECOND};
    loader.ingester.limits = (struct ingest_limits){0};
    loader.ingester.quotas = NULL;
    loader.ingester.for_files = true;
    return pool_for(ingester->pool, paths->len, load_file, &loader, st);
}
