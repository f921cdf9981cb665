#include "pkg/sys/metrics.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/resource.h>

#include "pkg/base/clock.h"
#include "pkg/base/machine.h"
#include "pkg/codec/json.h"
#include "pkg/codec/utf8.h"

static const double bounds[] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                0.25,  0.5,    1,     2.5,  5,     10,   30};

/* A histogram's values: a count for each bound and for infinity, then the sum. */
enum { BUCKETS = COUNT_OF(bounds) + 1, LONGEST_VALUE = 128 };

static struct metric *registered; /* sorted by name; written only before main */

METRIC(cpu_time, METRIC_COUNTER, "process_cpu_seconds_total", "User and system CPU time.", NULL);
METRIC(resident, METRIC_GAUGE, "process_resident_memory_bytes", "Resident memory.", NULL);
METRIC(start_time, METRIC_GAUGE, "process_start_time_seconds",
       "When the process started, in Unix time.", NULL);
METRIC(open_files, METRIC_GAUGE, "process_open_fds", "Open file descriptors.", NULL);
METRIC(heap_used, METRIC_GAUGE, "fornax_memory_used_bytes", "Memory counted against the limit.",
       NULL);
METRIC(heap_limit, METRIC_GAUGE, "fornax_memory_limit_bytes",
       "The most that may be counted: --memory-limit, less what is set aside.", NULL);

static int64_t started;

__attribute__((constructor)) static void note_start(void) {
    started = clock_unix();
}

void metrics_register(struct metric *metric) {
    struct metric **link = &registered;
    while (*link && strcmp((*link)->name, metric->name) < 0)
        link = &(*link)->next;
    metric->next = *link;
    *link = metric;
}

static size_t width(const struct metric *metric) {
    return metric->kind == METRIC_HISTOGRAM ? BUCKETS + 1 : 1;
}

/* A series is keyed by its label values, each followed by a NUL. */
static struct str make_key(const struct metric *metric, const struct str *labels, char *key) {
    size_t len = 0;
    for (size_t i = 0; metric->labels[i]; i++) {
        struct str value = labels ? str_slice(labels[i], 0, LONGEST_VALUE) : STR("other");
        for (size_t at = 0; at < value.len; at++)
            key[len++] = (char)(value.ptr[at] ? value.ptr[at] : '?');
        key[len++] = '\0';
    }
    return (struct str){key, len};
}

/* With the metric's lock held. */
static double *find_values(struct metric *metric, const struct str *labels) {
    char key[METRIC_MAX_LABELS * (LONGEST_VALUE + 1)];
    struct status ignored;
    uint32_t id;
    if (!strtab_find(&metric->series, make_key(metric, labels, key), &id)) {
        if (metric->series.len >= METRIC_MAX_SERIES)
            labels = NULL;
        if (!vec_resize(&metric->values, (metric->series.len + 1) * width(metric), &ignored) ||
            !strtab_intern(&metric->series, make_key(metric, labels, key), &id, &ignored))
            return NULL;
    }
    return &metric->values.at[id * width(metric)];
}

void metric_add(struct metric *metric, double amount, const struct str *labels) {
    pthread_mutex_lock(&metric->lock);
    double *value = find_values(metric, labels);
    if (value)
        *value += amount;
    pthread_mutex_unlock(&metric->lock);
}

void metric_set(struct metric *metric, double value, const struct str *labels) {
    pthread_mutex_lock(&metric->lock);
    double *stored = find_values(metric, labels);
    if (stored)
        *stored = value;
    pthread_mutex_unlock(&metric->lock);
}

void metric_observe(struct metric *metric, double seconds, const struct str *labels) {
    size_t bucket = 0;
    while (bucket < COUNT_OF(bounds) && seconds > bounds[bucket])
        bucket++;
    pthread_mutex_lock(&metric->lock);
    double *values = find_values(metric, labels);
    if (values) {
        values[bucket]++;
        values[BUCKETS] += seconds;
    }
    pthread_mutex_unlock(&metric->lock);
}

/* With the metric's lock held. A table cannot lose a key, so it is made again. */
static void remove_series(struct metric *metric, uint32_t removed) {
    struct strtab rest = {0};
    struct status ignored;
    uint32_t id;
    for (size_t i = 0; i < metric->series.len; i++) {
        if (i != removed && !strtab_intern(&rest, metric->series.at[i], &id, &ignored)) {
            strtab_release(&rest);
            return;
        }
    }
    size_t size = width(metric);
    double *values = &metric->values.at[removed * size];
    memmove(values, values + size, (rest.len - removed) * size * sizeof *values);
    metric->values.len = rest.len * size;
    strtab_release(&metric->series);
    metric->series = rest;
}

struct metric metric_draft(const struct metric *metric) {
    struct metric draft = {.kind = metric->kind, .lock = PTHREAD_MUTEX_INITIALIZER};
    memcpy(draft.labels, metric->labels, sizeof draft.labels);
    return draft;
}

void metric_publish(struct metric *metric, struct metric *draft) {
    pthread_mutex_lock(&metric->lock);
    strtab_release(&metric->series);
    vec_release(&metric->values);
    metric->series = draft->series;
    metric->values = draft->values;
    pthread_mutex_unlock(&metric->lock);
}

void metric_remove(struct metric *metric, const struct str *labels) {
    char key[METRIC_MAX_LABELS * (LONGEST_VALUE + 1)];
    uint32_t id;
    pthread_mutex_lock(&metric->lock);
    if (strtab_find(&metric->series, make_key(metric, labels, key), &id))
        remove_series(metric, id);
    pthread_mutex_unlock(&metric->lock);
}

static void write_label(struct buf *out, bool first, const char *name, const char *value) {
    buf_printf(out, "%c%s=\"", first ? '{' : ',', name);
    while (*value) {
        size_t plain = strcspn(value, "\"\\\n");
        utf8_clean(out, str_bytes(value, plain));
        value += plain;
        if (*value) {
            buf_printf(out, "\\%c", *value == '\n' ? 'n' : *value);
            value++;
        }
    }
    buf_byte(out, '"');
}

static void write_sample(struct buf *out, const struct metric *metric, const char *suffix,
                         const char *key, const char *bound, double value) {
    buf_printf(out, "%s%s", metric->name, suffix);
    size_t count = 0;
    for (; metric->labels[count]; count++, key += strlen(key) + 1)
        write_label(out, !count, metric->labels[count], key);
    if (bound)
        write_label(out, !count, "le", bound);
    buf_text(out, count || bound ? "} " : " ");
    json_write_double(out, value);
    buf_byte(out, '\n');
}

static void write_histogram(struct buf *out, const struct metric *metric, const char *key,
                            const double *values) {
    double count = 0;
    for (size_t i = 0; i < BUCKETS; i++) {
        char bound[16] = "+Inf";
        if (i < COUNT_OF(bounds))
            (void)snprintf(bound, sizeof bound, "%g", bounds[i]);
        count += values[i];
        write_sample(out, metric, "_bucket", key, bound, count);
    }
    write_sample(out, metric, "_sum", key, NULL, values[BUCKETS]);
    write_sample(out, metric, "_count", key, NULL, count);
}

static void write_metric(struct buf *out, struct metric *metric) {
    static const char *const kinds[] = {"counter", "gauge", "histogram"};
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
               kinds[metric->kind]);
    pthread_mutex_lock(&metric->lock);
    if (!metric->labels[0])
        (void)find_values(metric, NULL); /* shows 0 before the first count */
    for (size_t i = 0; i < metric->series.len; i++) {
        const double *values = &metric->values.at[i * width(metric)];
        if (metric->kind == METRIC_HISTOGRAM)
            write_histogram(out, metric, metric->series.at[i].ptr, values);
        else
            write_sample(out, metric, "", metric->series.at[i].ptr, NULL, *values);
    }
    pthread_mutex_unlock(&metric->lock);
}

static void measure_process(void) {
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0)
        metric_set(&cpu_time,
                   (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6,
                   NULL);
    metric_set(&start_time, (double)started / CLOCK_SECOND, NULL);
    metric_set(&resident, (double)machine_resident().all, NULL);
    DIR *files = opendir("/proc/self/fd");
    if (files) {
        double count = -3; /* ".", ".." and this one */
        while (readdir(files))
            count++;
        closedir(files);
        metric_set(&open_files, count, NULL);
    }
    metric_set(&heap_used, (double)mem_used(), NULL);
    metric_set(&heap_limit, (double)mem_limit(), NULL);
}

void metrics_write(struct buf *out) {
    measure_process();
    for (struct metric *metric = registered; metric; metric = metric->next)
        write_metric(out, metric);
}
