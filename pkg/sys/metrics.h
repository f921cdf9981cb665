/* Prometheus metrics. Each is declared where it is counted, and registers itself:
 *
 *     METRIC(refused, METRIC_COUNTER, "fornax_refused_total", "Refused pushes.", "reason");
 *     metric_add(&refused, 1, METRIC_LABELS(STR("size")));
 *
 * Any thread. Counting never fails: without memory for a new series, the count is dropped. */
#ifndef SYS_METRICS_H
#define SYS_METRICS_H
#include <pthread.h>

#include "pkg/base/buf.h"
#include "pkg/base/intern.h"

enum metric_kind { METRIC_COUNTER, METRIC_GAUGE, METRIC_HISTOGRAM /* of seconds */ };

/* Label values come from clients, so a metric's series past this number share the value "other". */
enum { METRIC_MAX_SERIES = 2000, METRIC_MAX_LABELS = 3 };

struct metric {
    const char *name, *help;
    enum metric_kind kind;
    const char *labels[METRIC_MAX_LABELS + 1];
    /* Private. */
    pthread_mutex_t lock;
    struct strtab series;
    VEC(double) values;
    struct metric *next;
};

/* The label names follow the help text; NULL for none. */
#define METRIC(variable, kind_, name_, help_, ...) \
    static struct metric variable; \
    __attribute__((constructor)) static void variable##_register(void) { \
        metrics_register(&(variable)); \
    } \
    static struct metric variable = {.name = (name_), \
                                     .help = (help_), \
                                     .kind = (kind_), \
                                     .labels = {__VA_ARGS__}, \
                                     .lock = PTHREAD_MUTEX_INITIALIZER}

#define METRIC_LABELS(...) ((const struct str[]){__VA_ARGS__})

/* `labels` has a value for each label name; NULL if there are none. */
void metric_add(struct metric *metric, double amount, const struct str *labels);
void metric_set(struct metric *metric, double value, const struct str *labels);
void metric_observe(struct metric *metric, double seconds, const struct str *labels);

/* Forgets a series, for something that is gone. */
void metric_remove(struct metric *metric, const struct str *labels);

/* For a gauge whose series are all made anew. The draft is filled as a metric is, and publishing
 * puts its series in place of the metric's at once, and ends it. */
struct metric metric_draft(const struct metric *metric);
void metric_publish(struct metric *metric, struct metric *draft);

void metrics_register(struct metric *metric);

/* Appends all metrics, and those of the process, in the text exposition format. */
void metrics_write(struct buf *out);
#endif
