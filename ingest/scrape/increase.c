/* A profile continues an earlier one if the process's mark is the same and no stack's total has
 * fallen. Otherwise it is from another process. If that process began since the last visit, or
 * shortly before, the profile counts in full. If it is older, nobody knows when it counted what it
 * has, so the profile only serves as the base for the next one. */
#include "ingest/scrape/increase.h"

#include "ingest/scrape/process.h"
#include "pkg/base/clock.h"
#include "pkg/codec/gzip.h"
#include "pkg/format/pprof/pprof.h"

#define YOUNG (5 * CLOCK_MINUTE) /* as long as a pod may take to turn ready */
enum { MOST_TRIES = 3 };

/* The requests of one call to increase_take. */
struct visit {
    struct increase *increase;
    struct buf bodies[KINDS_CUMULATIVE];
    int64_t times[KINDS_CUMULATIVE];
    bool has_asked_age, knows_age;
    int64_t age;
};

static bool is_wanted(const struct visit *visit, size_t kind) {
    return visit->increase->endpoint->options->wanted[kind];
}

/* Fails only if there was no answer. A refusal is left in `fault`, with an empty body. */
static bool ask(const struct visit *visit, enum scrape_kind kind, const char *parameter,
                struct buf *body, struct status *fault, struct status *st) {
    const struct increase *in = visit->increase;
    fault->code = STATUS_OK;
    if (endpoint_fetch(in->endpoint, in->fetcher, kind, parameter, in->deadline, body, fault))
        return true;
    buf_release(body);
    *st = *fault;
    return fault->code == STATUS_NOT_FOUND || fault->code == STATUS_FAILED_PRECONDITION;
}

static bool ask_mark(const struct visit *visit, uint64_t *mark, struct status *st) {
    struct buf text = {0};
    struct status refusal;
    bool ok = ask(visit, KIND_MUTEX, "debug=1", &text, &refusal, st);
    *mark = process_mark(buf_view(&text));
    buf_release(&text);
    return ok;
}

static bool ask_profiles(struct visit *visit, struct status *st) {
    for (enum scrape_kind kind = 0; kind < (int)KINDS_CUMULATIVE; kind++) {
        if (is_wanted(visit, kind) &&
            !ask(visit, kind, "", &visit->bodies[kind], &visit->increase->faults[kind], st))
            return false;
        visit->times[kind] = clock_unix();
    }
    return true;
}

/* Fetches the profiles between two readings of the mark, which must agree, so that no profile is
 * attributed to the wrong process. */
static bool ask_one_process(struct visit *visit, struct status *st) {
    uint64_t *mark = &visit->increase->mark;
    if (!*mark && !ask_mark(visit, mark, st))
        return false;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        uint64_t before = *mark;
        if (!ask_profiles(visit, st) || !ask_mark(visit, mark, st))
            return false;
        if (*mark == before)
            return true;
    }
    return status_fail(st, STATUS_ABORTED,
                       "several processes answer at this address: name each, or use dns://");
}

static void ask_age(struct visit *visit, int64_t its_now) {
    struct buf text = {0};
    struct status refusal, ignored;
    if (visit->has_asked_age)
        return;
    visit->has_asked_age = true;
    visit->knows_age = ask(visit, KIND_HEAP, "debug=1", &text, &refusal, &ignored) &&
                       process_age(buf_view(&text), its_now, &visit->age);
    buf_release(&text);
}

static bool has_mark(const struct history *history, uint64_t mark) {
    for (size_t i = 0; mark && i < history->len; i++)
        if (history->at[i].mark == mark)
            return true;
    return false;
}

/* Whether a profile that continues no earlier one is stored as it is. It sets the duration. */
static bool counts_in_full(struct visit *visit, const struct history *history,
                           const struct reading *now, struct profile *profile) {
    int64_t unseen = history->len ? now->time - history->at[0].time : 0;
    profile->duration = unseen;
    if (!now->totals.len)
        return true;
    if (visit->increase->has_forgotten)
        return false;
    ask_age(visit, profile->time > 0 ? profile->time : now->time);
    if (!visit->knows_age)
        return history->len;
    /* Under a known mark it may be the same process after all, with another sampling rate. */
    if (visit->age > unseen + (has_mark(history, now->mark) ? 0 : YOUNG))
        return false;
    profile->duration = history->len ? unseen : visit->age;
    return true;
}

static bool pack(struct profile *profile, int64_t time, struct buf *out, struct status *st) {
    struct buf plain = {0};
    profile->time = time;
    profile->duration = profile->duration > 0 ? profile->duration : 0;
    bool ok = !profile->types.len ||
              (pprof_write(profile, &plain, st) && gzip_compress(buf_view(&plain), 1, out, st));
    buf_release(&plain);
    if (!ok)
        buf_release(out);
    return ok;
}

static bool take_difference(struct visit *visit, struct profile *profile, struct reading *now,
                            struct history *history, struct buf *out, struct status *st) {
    bool *has_restarted = &visit->increase->has_restarted;
    if (!totals_of(profile, &now->totals, st))
        return false;
    /* The heap has the most stacks, and can show a restart that the later kinds cannot. */
    const struct reading *earlier = *has_restarted ? NULL : history_find_earlier(history, now);
    *has_restarted |= !earlier && history->len;
    if (earlier) {
        profile->duration = now->time - earlier->time;
        if (!totals_subtract(profile, &earlier->totals, st))
            return false;
    } else if (!counts_in_full(visit, history, now, profile)) {
        profile->duration = 0;
        totals_remove(profile);
    }
    if (!pack(profile, now->time, out, st))
        return false;
    history_add(history, now, earlier);
    history_expire(history, now->time - 2 * YOUNG);
    return true;
}

static bool take_kind(struct visit *visit, size_t kind, struct record *record, struct status *st) {
    const struct increase *in = visit->increase;
    struct reading now = {.time = visit->times[kind], .mark = in->mark};
    struct profile *profile = endpoint_parse(in->endpoint, buf_view(&visit->bodies[kind]), st);
    struct buf *out = &record->pending[kind];
    bool ok = profile != NULL;
    if (ok && totals_are_in(profile))
        ok = take_difference(visit, profile, &now, &record->histories[kind], out, st);
    else if (ok)
        ok = pack(profile, now.time, out, st);
    vec_release(&now.totals);
    profile_free(profile);
    return ok;
}

bool increase_take(struct increase *increase, struct record *record, struct status *st) {
    struct visit visit = {.increase = increase};
    bool wants_any = false;
    increase->has_restarted = false;
    for (size_t kind = 0; kind < KINDS_CUMULATIVE; kind++) {
        increase->faults[kind].code = STATUS_OK;
        wants_any |= is_wanted(&visit, kind);
    }
    bool ok = !wants_any || ask_one_process(&visit, st);
    for (size_t kind = 0; kind < KINDS_CUMULATIVE; kind++) {
        struct status fault;
        if (ok && is_wanted(&visit, kind) && !increase->faults[kind].code &&
            !take_kind(&visit, kind, record, &fault))
            increase->faults[kind] = fault;
        buf_release(&visit.bodies[kind]);
    }
    return ok;
}
