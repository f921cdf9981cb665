#include "ingest/scrape/vitals.h"

#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"

METRIC(up, METRIC_GAUGE, "fornax_scrape_up",
       "Whether the last round stored a profile, for each instance that this process scrapes.",
       "service", "instance");
METRIC(scrapes, METRIC_COUNTER, "fornax_scrapes_total", "Profiles that were scraped, or failed.",
       "service", "profile", "result");

void vitals_init(struct vitals *vitals, struct str service, struct str instance) {
    *vitals = (struct vitals){service, instance, .lock = PTHREAD_MUTEX_INITIALIZER};
}

/* The CPU's last result may be an interval older, so it counts only where there is no other. */
static bool is_up(const struct vitals *vitals) {
    bool has_other = false;
    for (size_t kind = 0; kind < KIND_CPU; kind++) {
        if (vitals->kinds[kind] == VITALS_GOOD)
            return true;
        has_other |= vitals->kinds[kind] != VITALS_UNTRIED;
    }
    return !has_other && vitals->kinds[KIND_CPU] == VITALS_GOOD;
}

/* Profiles that fail for one cause get one line. */
static void note_failure(struct vitals *vitals, enum scrape_kind kind, const struct status *fault) {
    uint64_t digest = hash_checksum(str_from(fault->message));
    if (vitals->kinds[kind] == VITALS_TOLD)
        return;
    vitals->kinds[kind] = digest == vitals->last_told ? VITALS_FAILING : VITALS_TOLD;
    vitals->last_told = digest;
    if (vitals->kinds[kind] == VITALS_TOLD)
        log_warn("scrape failed", LOG_STR("service", vitals->service),
                 LOG_STR("instance", vitals->instance), LOG_TEXT("profile", kind_names[kind].word),
                 LOG_TEXT("error", fault->message));
}

static void note_success(struct vitals *vitals, enum scrape_kind kind) {
    if (vitals->kinds[kind] == VITALS_TOLD) {
        vitals->last_told = 0;
        log_info("scrape works again", LOG_STR("service", vitals->service),
                 LOG_STR("instance", vitals->instance), LOG_TEXT("profile", kind_names[kind].word));
    }
    vitals->kinds[kind] = VITALS_GOOD;
}

void vitals_note(struct vitals *vitals, enum scrape_kind kind, const struct status *fault) {
    if (fault && fault->code == STATUS_CANCELLED)
        return;
    pthread_mutex_lock(&vitals->lock);
    if (fault)
        note_failure(vitals, kind, fault);
    else
        note_success(vitals, kind);
    metric_set(&up, is_up(vitals), METRIC_LABELS(vitals->service, vitals->instance));
    pthread_mutex_unlock(&vitals->lock);
    metric_add(&scrapes, 1,
               METRIC_LABELS(vitals->service, str_from(kind_names[kind].word),
                             fault ? STR("failed") : STR("ok")));
}

void vitals_note_lookup(struct vitals *vitals, const struct status *fault) {
    uint64_t digest = fault ? hash_checksum(str_from(fault->message)) : 0;
    if (digest == vitals->last_told)
        return;
    if (!fault) {
        vitals_forget(vitals);
        return;
    }
    vitals->last_told = digest;
    metric_set(&up, 0, METRIC_LABELS(vitals->service, vitals->instance));
    log_warn("scrape lookup failed", LOG_STR("service", vitals->service),
             LOG_STR("instance", vitals->instance), LOG_TEXT("error", fault->message));
}

void vitals_forget(struct vitals *vitals) {
    pthread_mutex_lock(&vitals->lock);
    memset(vitals->kinds, 0, sizeof vitals->kinds);
    vitals->last_told = 0;
    metric_remove(&up, METRIC_LABELS(vitals->service, vitals->instance));
    pthread_mutex_unlock(&vitals->lock);
}
