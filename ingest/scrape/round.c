/* A round reads the record, fetches, writes the record, and only then stores the profiles that it
 * has put there. Whoever finds a record that it did not see through stores its profiles again,
 * which the store takes for a retry.
 *
 * The lease only saves work: the conditional write is what keeps two writers from counting the same
 * increase. It needs no common clock, as each writer times for itself how long a lease stands
 * still.
 */
#include "ingest/scrape/round.h"

#include "ingest/claim.h"
#include "pkg/base/clock.h"
#include "pkg/sys/log.h"

#define LOG_INSTANCE(rounds) \
    LOG_STR("service", (rounds)->endpoint->vitals.service), \
        LOG_STR("instance", (rounds)->endpoint->vitals.instance)

static uint64_t random_id(void) {
    uint64_t id;
    hash_random(&id, sizeof id);
    return id | 1;
}

void rounds_init(struct rounds *rounds, struct endpoint *endpoint, struct shelf *shelf,
                 struct fetcher *fetcher) {
    *rounds = (struct rounds){.endpoint = endpoint,
                              .shelf = shelf,
                              .place = shelf_place(shelf, endpoint->name),
                              .increase = {.endpoint = endpoint, .fetcher = fetcher},
                              .self = random_id()};
}

static bool may_take(struct rounds *rounds, const struct lease *lease) {
    if (!lease->holder || lease->holder == rounds->self ||
        !bucket_is_shared(rounds->endpoint->options->bucket))
        return true;
    if (lease->serial != rounds->seen) {
        rounds->seen = lease->serial;
        rounds->seen_at = clock_steady();
    }
    return clock_steady() - rounds->seen_at > lease->patience;
}

/* Whether another writer holds the lease, by the record's first bytes alone. In any doubt it is
 * false, and the whole record decides. */
static bool is_taken(struct rounds *rounds) {
    struct buf start = {0};
    struct lease lease;
    struct status ignored;
    bool taken = shelf_peek(rounds->shelf, &rounds->place, LEASE_SIZE, &start, &ignored) &&
                 lease_read(buf_view(&start), &lease, &ignored) && !may_take(rounds, &lease) &&
                 clock_steady() - rounds->seen_at < CLOCK_HOUR; /* its patience may be damaged */
    buf_release(&start);
    return taken;
}

/* A damaged record is dropped. Nothing then tells how much of a process has been counted
 * already. */
static bool load(struct rounds *rounds, struct record *record, struct status *st) {
    struct buf content = {0};
    bool ok = shelf_get(rounds->shelf, &rounds->place, &content, st) &&
              (!content.len || record_read(buf_view(&content), record, st));
    buf_release(&content);
    if (ok || st->code != STATUS_DATA_LOSS)
        return ok;
    log_warn("scrape starts afresh", LOG_INSTANCE(rounds), LOG_TEXT("error", st->message));
    record_release(record);
    rounds->increase.has_forgotten = true;
    return true;
}

static bool save(struct rounds *rounds, struct record *record, uint64_t holder, struct status *st) {
    const struct scrape_options *options = rounds->endpoint->options;
    struct buf content = {0};
    record->lease = (struct lease){holder, random_id(), 2 * options->interval + options->timeout};
    record_write(record, &content);
    bool ok = shelf_put(rounds->shelf, &rounds->place, &content, st);
    buf_release(&content);
    return ok;
}

/* Stores the pending profiles. Only those whose failure may pass stay pending. */
static bool settle(struct rounds *rounds, struct record *record, struct status *faults,
                   struct status *st) {
    bool ok = true, is_stored = record->lease.serial == rounds->settled;
    for (enum scrape_kind kind = 0; kind < (int)KINDS_CUMULATIVE; kind++) {
        struct buf *pending = &record->pending[kind];
        struct status fault;
        if (!is_stored && pending->len &&
            !endpoint_store(rounds->endpoint, kind, buf_view(pending), 0, &fault)) {
            if (faults)
                faults[kind] = fault;
            if (fault.code == STATUS_UNAVAILABLE) {
                *st = fault;
                ok = false;
                continue;
            }
        }
        buf_release(pending);
    }
    if (ok)
        rounds->settled = record->lease.serial;
    return ok;
}

static void stand_by(struct rounds *rounds) {
    if (rounds->holds)
        log_info("another writer scrapes", LOG_INSTANCE(rounds));
    rounds->holds = false;
    vitals_forget(&rounds->endpoint->vitals);
}

/* Loads the record, and sets `holds`. If the lease is ours, the record then has no pending
 * profile. */
static bool take_lease(struct rounds *rounds, struct record *record, struct status *st) {
    if (!load(rounds, record, st))
        return false;
    if (!may_take(rounds, &record->lease)) {
        stand_by(rounds);
        return true;
    }
    if (!settle(rounds, record, NULL, st))
        return false;
    if (record->lease.holder != rounds->self && !save(rounds, record, rounds->self, st)) {
        if (st->code != STATUS_FAILED_PRECONDITION)
            return false;
        stand_by(rounds);
        return true;
    }
    if (!rounds->holds)
        log_info("scraping", LOG_INSTANCE(rounds));
    rounds->holds = true;
    return true;
}

static void note(struct rounds *rounds, enum scrape_kind kind, const struct status *fault) {
    if (rounds->endpoint->options->wanted[kind])
        vitals_note(&rounds->endpoint->vitals, kind, fault->code ? fault : NULL);
}

static void scrape_goroutines(struct rounds *rounds) {
    const struct increase *in = &rounds->increase;
    struct buf body = {0};
    struct status st;
    if (!rounds->endpoint->options->wanted[KIND_GOROUTINE])
        return;
    if (endpoint_fetch(in->endpoint, in->fetcher, KIND_GOROUTINE, "", in->deadline, &body, &st) &&
        endpoint_store(in->endpoint, KIND_GOROUTINE, buf_view(&body), clock_unix(), &st))
        st.code = STATUS_OK;
    note(rounds, KIND_GOROUTINE, &st);
    buf_release(&body);
}

/* The record is written for a silent instance too, as that renews the lease. */
static bool scrape(struct rounds *rounds, struct record *record, struct status *st) {
    struct increase *increase = &rounds->increase;
    struct status silence, noted;
    increase->deadline = clock_steady() + rounds->endpoint->options->timeout;
    bool has_answered =
        endpoint_admit(rounds->endpoint, &silence) && increase_take(increase, record, &silence);
    if (!save(rounds, record, rounds->self, st))
        return status_wrap(st, "cannot keep its totals");
    if (!has_answered) {
        *st = silence;
        return false;
    }
    increase->has_forgotten = false;
    if (increase->has_restarted)
        log_info("scraping a new process", LOG_INSTANCE(rounds));
    (void)settle(rounds, record, increase->faults, &noted);
    for (enum scrape_kind kind = 0; kind < (int)KINDS_CUMULATIVE; kind++)
        note(rounds, kind, &increase->faults[kind]);
    scrape_goroutines(rounds);
    return true;
}

void rounds_run(struct rounds *rounds) {
    if (!rounds->holds && is_taken(rounds)) {
        stand_by(rounds);
        return;
    }
    struct record record = {0};
    struct ingest_claim claim;
    struct status st;
    ingest_claim_begin(&claim, rounds->endpoint->target->tenant, 0);
    bool ok = take_lease(rounds, &record, &st) && (!rounds->holds || scrape(rounds, &record, &st));
    record_release(&record);
    ingest_claim_end(&claim);
    enum scrape_kind end = rounds->holds ? KIND_CPU : KIND_COUNT; /* the CPU needs the lease too */
    for (enum scrape_kind kind = 0; !ok && kind < end; kind++)
        note(rounds, kind, &st);
}

void rounds_end(struct rounds *rounds) {
    struct record record = {0};
    struct status ignored; /* the lease then runs out, and what is pending stays so */
    if (rounds->holds && load(rounds, &record, &ignored) && record.lease.holder == rounds->self) {
        (void)settle(rounds, &record, NULL, &ignored);
        (void)save(rounds, &record, 0, &ignored);
    }
    record_release(&record);
}
