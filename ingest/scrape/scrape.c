/* Keeps an instance for each target, or for each address of one. A name has a thread of its own, as
 * a lookup may take seconds. */
#include "ingest/scrape/scrape.h"

#include "ingest/scrape/endpoint.h"
#include "ingest/scrape/instance.h"
#include "pkg/base/clock.h"
#include "pkg/rpc/lookup.h"
#include "pkg/sys/thread.h"

#define LONGEST_LOOKUP_PAUSE (5 * CLOCK_SECOND)
enum { INTERVALS_BEFORE_SWEEP = 10 }; /* so that the records in use are written again first */

struct group {
    struct scraper *scraper;
    const struct target *target;
    VEC(struct instance *) instances; /* under the scraper's lock */
    struct endpoint name;             /* stands for the lookup in the vitals */
    pthread_t thread;
    bool is_started;
};

struct scraper {
    struct scrape_options options;
    struct shelf *shelf;
    VEC(struct group) groups;
    pthread_mutex_t lock;
    pthread_cond_t stop;
    bool is_stopping;
};

static bool add_instance(struct group *group, const char *address, int64_t delay,
                         struct status *st) {
    struct scraper *scraper = group->scraper;
    if (!vec_reserve(&group->instances, 1, st))
        return false;
    struct instance *instance =
        instance_start(&scraper->options, scraper->shelf, group->target, address, delay, st);
    if (instance)
        group->instances.at[group->instances.len++] = instance;
    return instance;
}

/* With the lock held. An instance whose address is gone is stopped now, and freed after a later
 * lookup. Only then can that address get a new instance. */
static void drop_absent(struct group *group, const struct strtab *addresses, bool *is_there) {
    size_t kept = 0;
    for (size_t i = 0; i < group->instances.len; i++) {
        struct instance *instance = group->instances.at[i];
        uint32_t id;
        if (instance_has_ended(instance)) {
            instance_free(instance);
            continue;
        }
        if (strtab_find(addresses, str_from(instance_address(instance)), &id))
            is_there[id] = true;
        else
            instance_stop(instance);
        group->instances.at[kept++] = instance;
    }
    group->instances.len = kept;
}

/* With the lock held. New instances start one after the other, spread over an interval. */
static bool follow(struct group *group, const struct strtab *addresses, struct status *st) {
    bool *is_there = mem_array(addresses->len, sizeof *is_there, st);
    if (!is_there)
        return false;
    drop_absent(group, addresses, is_there);
    bool ok = true;
    int64_t delay = 0;
    for (size_t i = 0; ok && i < addresses->len; i++) {
        if (is_there[i])
            continue;
        ok = add_instance(group, addresses->at[i].ptr, delay, st);
        delay += group->scraper->options.interval / (int64_t)addresses->len;
    }
    mem_free(is_there);
    return ok;
}

/* While the resolver fails, the instances stay as they are. */
static void *watch(void *arg) {
    struct group *group = arg;
    struct scraper *scraper = group->scraper;
    int64_t interval = scraper->options.interval;
    int64_t pause = interval < LONGEST_LOOKUP_PAUSE ? interval : LONGEST_LOOKUP_PAUSE;
    for (bool goes_on = true; goes_on;) {
        struct strtab addresses = {0};
        struct status st;
        bool ok = lookup_addresses(group->target->url.host, &addresses, &st);
        pthread_mutex_lock(&scraper->lock);
        if (!scraper->is_stopping && (ok || st.code == STATUS_NOT_FOUND))
            ok = follow(group, &addresses, &st) && ok;
        strtab_release(&addresses);
        vitals_note_lookup(&group->name.vitals, ok ? NULL : &st);
        int64_t next = clock_steady() + pause;
        while (!scraper->is_stopping && clock_wait_until(&scraper->stop, &scraper->lock, next))
            continue;
        goes_on = !scraper->is_stopping;
        pthread_mutex_unlock(&scraper->lock);
    }
    return NULL;
}

static bool start_group(struct group *group, int64_t delay, struct status *st) {
    if (!group->target->is_dns)
        return add_instance(group, NULL, delay, st);
    group->is_started =
        endpoint_init(&group->name, &group->scraper->options, group->target, NULL, st) &&
        thread_start(&group->thread, "scrape lookup", watch, group, st);
    return group->is_started;
}

struct scraper *scraper_start(const struct scrape_options *options, const struct targets *targets,
                              struct status *st) {
    struct scraper *scraper = mem_new(struct scraper, st);
    if (!scraper)
        return NULL;
    int64_t first_sweep = INTERVALS_BEFORE_SWEEP * options->interval;
    struct shelf_options shelf = {options->bucket, "scrapes/", CLOCK_DAY + first_sweep,
                                  first_sweep};
    *scraper = (struct scraper){.options = *options,
                                .shelf = shelf_new(&shelf, st),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .stop = PTHREAD_COND_INITIALIZER};
    bool ok = scraper->shelf && vec_resize(&scraper->groups, targets->len, st);
    for (size_t i = 0; ok && i < targets->len; i++) {
        struct group *group = &scraper->groups.at[i];
        *group = (struct group){.scraper = scraper, .target = &targets->at[i]};
        ok = start_group(group, options->interval / (int64_t)targets->len * (int64_t)i, st);
    }
    if (ok)
        return scraper;
    scraper_free(scraper);
    return NULL;
}

void scraper_stop(struct scraper *scraper) {
    if (!scraper)
        return;
    pthread_mutex_lock(&scraper->lock);
    scraper->is_stopping = true;
    pthread_cond_broadcast(&scraper->stop);
    for (size_t i = 0; i < scraper->groups.len; i++)
        for (size_t j = 0; j < scraper->groups.at[i].instances.len; j++)
            instance_stop(scraper->groups.at[i].instances.at[j]);
    pthread_mutex_unlock(&scraper->lock);
}

void scraper_free(struct scraper *scraper) {
    if (!scraper)
        return;
    scraper_stop(scraper);
    for (size_t i = 0; i < scraper->groups.len; i++) {
        struct group *group = &scraper->groups.at[i];
        if (group->is_started)
            pthread_join(group->thread, NULL);
        for (size_t j = 0; j < group->instances.len; j++)
            instance_free(group->instances.at[j]);
        vec_release(&group->instances);
        endpoint_release(&group->name);
    }
    vec_release(&scraper->groups);
    shelf_free(scraper->shelf);
    mem_free(scraper);
}
