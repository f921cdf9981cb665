/* How far each of a tenant's rules has got, in the document `rule-progress`. */
#ifndef RULES_PROGRESS_H
#define RULES_PROGRESS_H
#include "querier/analysis/rules/rulebook.h"

enum { RULE_PROGRESS_MAX_COUNTS = 60 };

/* Minutes are numbered as in job.h. */
struct rule_progress {
    char id[RULEBOOK_MAX_ID + 1];
    int64_t since;     /* of the version of the rule that the rest is about */
    int64_t closed;    /* the last minute that will not be evaluated again */
    int64_t evaluated; /* those after `closed` up to this one had no data, and are still open */

    /* The profiles that `closed` and the minutes before it are known to have, latest first. */
    uint64_t counts[RULE_PROGRESS_MAX_COUNTS];
    uint32_t count_len;

    /* Not stored. */
    bool runs_alone;  /* it failed, so it takes one minute at a time until it has caught up */
    int64_t retry_at; /* Unix milliseconds */
    int64_t awaited;  /* up to this minute, it has already waited for the agents' backlogs */
};

struct rule_progress_list {
    VEC_OF(struct rule_progress);
};

/* `interval` is the length of a minute, in milliseconds. Loading replaces the content of `out`. */
bool rule_progress_load(struct rulebook_place place, int64_t interval,
                        struct rule_progress_list *out, struct status *st);
bool rule_progress_save(struct rulebook_place place, int64_t interval,
                        const struct rule_progress_list *all, struct status *st);

/* One entry of the document. Bad bytes are STATUS_DATA_LOSS. */
bool rule_progress_decode(const struct document_entry *entry, int64_t interval,
                          struct rule_progress *out, struct status *st);

/* Closes the minutes up to `minute`, which has that many profiles. Those before it have none. */
void rule_progress_close(struct rule_progress *progress, int64_t minute, uint64_t profiles);

/* The same for minutes that were not read. */
void rule_progress_skip(struct rule_progress *progress, int64_t minute);
#endif
