/* The content is compared, since neither a time nor an inode tells of every way in which a file is
 * replaced, such as Kubernetes' swap of a link further up its path. */
#include "tenant/limits_file.h"

#include "pkg/sys/file.h"
#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"

enum { SIGHTINGS = 2, SIGHTINGS_IF_CUT = 5 };

/* Its label keeps it absent from a server that has no file, where a 0 would raise an alert. */
METRIC(valid, METRIC_GAUGE, "fornax_limits_file_valid",
       "0 while the limits file is bad or missing, and older limits hold.", "file");
METRIC(reloads, METRIC_COUNTER, "fornax_limits_file_reloads_total",
       "Changes of the limits file that took effect.", NULL);

struct limits_file {
    const char *path;
    bool is_stream;
    struct buf text;    /* of the limits in force */
    uint64_t last_seen; /* the checksum of some other text, or of a failure to read */
    size_t sightings;   /* of that, in a row */

    pthread_mutex_t lock; /* over the next */
    struct limits *limits;
};

static void set_valid(const struct limits_file *file, bool is_valid) {
    metric_set(&valid, is_valid, METRIC_LABELS(str_from(file->path)));
}

static struct limits *parse(const char *path, struct str text, struct status *st) {
    struct limits *limits = limits_read(text, st);
    if (!limits)
        status_prefix(st, "%s", path);
    return limits;
}

struct limits_file *limits_file_open(const char *path, struct status *st) {
    struct limits_file *file = mem_new(struct limits_file, st);
    if (!file)
        return NULL;
    *file = (struct limits_file){path, file_is_stream(path), .lock = PTHREAD_MUTEX_INITIALIZER};
    if (file_read(path, &file->text, st))
        file->limits = parse(path, buf_view(&file->text), st);
    if (!file->limits) {
        limits_file_close(file);
        return NULL;
    }
    set_valid(file, true);
    metric_add(&reloads, 0, NULL);
    return file;
}

void limits_file_close(struct limits_file *file) {
    if (!file)
        return;
    limits_release(file->limits);
    buf_release(&file->text);
    mem_free(file);
}

struct limits *limits_file_acquire(struct limits_file *file) {
    pthread_mutex_lock(&file->lock);
    struct limits *limits = limits_retain(file->limits);
    pthread_mutex_unlock(&file->lock);
    return limits;
}

/* True once for each state of the file, when that has lasted. */
static bool has_settled(struct limits_file *file, struct str seen) {
    uint64_t checksum = hash_checksum(seen);
    file->sightings = checksum == file->last_seen ? file->sightings + 1 : 1;
    file->last_seen = checksum;
    bool may_be_cut = seen.len && str_has_prefix(buf_view(&file->text), seen);
    return file->sightings == (may_be_cut ? SIGHTINGS_IF_CUT : SIGHTINGS);
}

static void keep_old(struct limits_file *file, const struct status *cause) {
    if (cause->code == STATUS_RESOURCE_EXHAUSTED) /* the file may be sound */
        file->sightings = 0;
    set_valid(file, false);
    log_error("keeping the old limits", LOG_TEXT("error", cause->message));
}

/* Leaves the old text in `text`. */
static bool adopt(struct limits_file *file, struct buf *text) {
    struct status st;
    struct limits *limits = parse(file->path, buf_view(text), &st), *old = file->limits;
    if (!limits) {
        keep_old(file, &st);
        return false;
    }
    pthread_mutex_lock(&file->lock);
    file->limits = limits;
    pthread_mutex_unlock(&file->lock);
    limits_release(old);
    struct buf old_text = file->text;
    file->text = *text;
    *text = old_text;
    file->sightings = 0;
    set_valid(file, true);
    metric_add(&reloads, 1, NULL);
    log_info("limits reloaded", LOG_NUMBER("overrides", limits->len - 1));
    return true;
}

bool limits_file_refresh(struct limits_file *file) {
    if (file->is_stream)
        return false;
    struct buf text = {0};
    struct status st;
    bool has_changed = false;
    if (!file_read(file->path, &text, &st)) {
        if (has_settled(file, str_from(st.message)))
            keep_old(file, &st);
    } else if (str_equal(buf_view(&text), buf_view(&file->text))) {
        file->sightings = 0;
        set_valid(file, true);
    } else {
        has_changed = has_settled(file, buf_view(&text)) && adopt(file, &text);
    }
    buf_release(&text);
    return has_changed;
}
