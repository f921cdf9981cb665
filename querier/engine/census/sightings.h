/* When each series of a selection had profiles, as a few runs. Its memory follows the series and
 * the slices, and not the profiles. */
#ifndef ENGINE_CENSUS_SIGHTINGS_H
#define ENGINE_CENSUS_SIGHTINGS_H
#include "querier/engine/census/keys.h"
#include "querier/engine/read.h"

struct seen_series {
    uint32_t instance;
    bool is_own;      /* its instance's own series */
    bool is_selected; /* and not only looked up, for its instance's sake */
};

struct sighting {
    uint32_t series;
    uint64_t profiles; /* not met in another series; the run has only their durations */
    struct run run;
};

struct sightings { /* {0} is empty */
    VEC_OF(struct sighting);
    struct keys series_keys, instance_keys;
    VEC(struct seen_series) series;
    struct ids service_of;       /* each instance */
    struct strtab services;      /* each is its tenant, a NUL and its name */
    struct strtab sample_labels; /* the distinct values of that label */
};

/* How to tell that several rows are of one profile. Timed samples have rows with no duration. And
 * data without LABEL_SAMPLE_LABELS may have a profile in several series that each seem their own.
 */
enum id_use { IDS_NEVER, IDS_WITHOUT_DURATION, IDS_ALWAYS };

struct sighting_options {
    enum id_use ids;
    /* For a second reading, after one with this selector; otherwise NULL. It then adds only
     * instances' own series, only of the services that it has already, and only of instances whose
     * labels do not contradict the selector. */
    const struct selector *beside;

    /* Runs end at longer gaps than these, for the instances that have one. Both may be NULL. */
    const struct keys *instances;
    const int64_t *longest_gaps;
};

/* Adds to what it has. The selection's spans and traces are not looked at. */
bool sightings_read(struct sightings *sightings, const struct reader *reader,
                    const struct selection *selection, const struct sighting_options *options,
                    struct status *st);
void sightings_release(struct sightings *sightings);
#endif
