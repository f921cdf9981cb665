#include "ingest/account.h"

#include <inttypes.h>

#include "pkg/base/mem_claim.h"
#include "pkg/model/labels.h"
#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"

enum { MAX_SHOWN_SERVICE = 200 }; /* bytes; a refused name may be of any length */

METRIC(profiles, METRIC_COUNTER, "fornax_ingest_profiles_total", "Profiles accepted.", "service");
METRIC(samples, METRIC_COUNTER, "fornax_ingest_samples_total", "Samples accepted.", "service");
METRIC(dropped, METRIC_COUNTER, "fornax_ingest_dropped_total",
       "Samples, or negative values, left out of profiles that were accepted.", "service",
       "reason");
METRIC(refused, METRIC_COUNTER, "fornax_ingest_refused_total",
       "Write requests refused, and OTLP profiles left out of one.", "service", "reason");
METRIC(cut, METRIC_COUNTER, "fornax_ingest_go_stacks_cut_total",
       "Samples whose stacks the Go runtime cut short.", "service");
METRIC(repaired, METRIC_COUNTER, "fornax_ingest_go_stacks_repaired_total",
       "Samples whose cut stacks were joined to a root by inference.", "service");

static struct str shown(struct str service) {
    return service.len ? str_slice(service, 0, MAX_SHOWN_SERVICE) : STR(UNKNOWN_SERVICE);
}

bool ingest_report_refuse(const struct ingest_report *report, struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT,
                       "no sample can be kept (negative values: %" PRIu64
                       "; samples with a missing location or function: %" PRIu64 ")",
                       report->dropped_negative, report->dropped_bad_location);
}

void ingest_report_add(struct ingest_report *total, const struct ingest_report *one) {
    total->samples += one->samples;
    total->dropped_negative += one->dropped_negative;
    total->dropped_bad_location += one->dropped_bad_location;
    total->stacks_cut += one->stacks_cut;
    total->stacks_repaired += one->stacks_repaired;
}

void ingest_report_write_drops(const struct ingest_report *report, struct buf *notes) {
    if (report->dropped_negative)
        buf_printf(notes, "negative values dropped: %" PRIu64 "\n", report->dropped_negative);
    if (report->dropped_bad_location)
        buf_printf(notes, "samples dropped for a missing location or function: %" PRIu64 "\n",
                   report->dropped_bad_location);
}

static void add(struct metric *metric, uint64_t amount, const struct str *labels) {
    if (amount)
        metric_add(metric, (double)amount, labels);
}

void account_accepted(struct str service, const struct ingest_report *one) {
    service = shown(service);
    metric_add(&profiles, 1, &service);
    add(&samples, one->samples, &service);
    add(&dropped, one->dropped_negative, METRIC_LABELS(service, STR("negative")));
    add(&dropped, one->dropped_bad_location, METRIC_LABELS(service, STR("bad_location")));
    add(&cut, one->stacks_cut, &service);
    add(&repaired, one->stacks_repaired, &service);
}

static bool has_outgrown_memory(const struct status *st) {
    return st->code != STATUS_INVALID_ARGUMENT && mem_claim() && mem_claim()->outgrown;
}

bool ingest_refuse(const struct ingester *ingester, struct str tenant, struct str service,
                   enum ingest_refusal reason, struct status *st) {
    static const char *const reasons[] = {
        [INGEST_MALFORMED] = "malformed", [INGEST_BAD_LABELS] = "labels",
        [INGEST_BAD_TIME] = "time",       [INGEST_OVER_LIMIT] = "limit",
        [INGEST_TOO_HEAVY] = "limit",     [INGEST_UNAVAILABLE] = "unavailable",
        [INGEST_OVER_QUOTA] = "quota",
    };
    /* Several budgets, so that one noisy service does not hide all the others. */
    static struct log_limit budgets[4];

    if (reason == INGEST_TOO_HEAVY || has_outgrown_memory(st)) {
        if (reason != INGEST_TOO_HEAVY)
            status_set(st, STATUS_RESOURCE_EXHAUSTED,
                       "the request takes more than the %zu MiB of memory that --memory-limit "
                       "leaves for one",
                       mem_room_for_one() >> 20);
        reason = INGEST_TOO_HEAVY;
        st->code = STATUS_RESOURCE_EXHAUSTED;
    } else if (st->code == STATUS_OUT_OF_RANGE) {
        reason = INGEST_OVER_LIMIT;
        status_set(st, STATUS_INVALID_ARGUMENT,
                   "a profile, once decompressed, is larger than the %zu bytes that "
                   "--max-profile-size allows",
                   ingester->limits.profile_bytes);
    } else if (st->code != (reason == INGEST_OVER_QUOTA ? STATUS_FAILED_PRECONDITION
                                                        : STATUS_INVALID_ARGUMENT)) {
        reason = INGEST_UNAVAILABLE;
    }
    if (ingester->for_files)
        return false;
    if (reason == INGEST_UNAVAILABLE &&
        st->code != STATUS_INVALID_ARGUMENT) /* some clients retry on no other code */
        st->code = STATUS_UNAVAILABLE;
    service = shown(service);
    metric_add(&refused, 1, METRIC_LABELS(service, str_from(reasons[reason])));
    if (log_allowed(&budgets[hash_checksum(service) % COUNT_OF(budgets)]))
        log_warn("push refused", LOG_STR("tenant", tenant), LOG_STR("service", service),
                 LOG_TEXT("reason", reasons[reason]), LOG_TEXT("error", st->message));
    return false;
}
