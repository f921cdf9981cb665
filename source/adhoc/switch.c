#include "source/adhoc/switch.h"

#include <stdatomic.h>

#include "pkg/model/selector.h"

struct opened {
    struct opened *next;
    const struct adhoc_content *content;
    struct snapshot *snapshot;
};

struct switch_snapshot {
    struct snapshot snapshot;
    struct snapshot *series;
    struct opened *_Atomic uploads; /* those that it has been asked for; they are only added to */
};

static struct adhoc_shelf *shelf_of(const struct switch_snapshot *s) {
    return ((const struct adhoc_switch *)s->snapshot.source)->shelf;
}

static struct snapshot *take(struct source *source, bool latest, struct status *st) {
    const struct adhoc_switch *self = (const struct adhoc_switch *)source;
    adhoc_shelf_tidy(self->shelf);
    struct snapshot *series = self->series->ops->snapshot(self->series, latest, st);
    struct switch_snapshot *s = series ? mem_new(struct switch_snapshot, st) : NULL;
    if (!s) {
        snapshot_release(series);
        return NULL;
    }
    s->snapshot = (struct snapshot){source, series->generation};
    s->series = series;
    return &s->snapshot;
}

static void close_upload(const struct switch_snapshot *s, struct opened *upload) {
    snapshot_release(upload->snapshot);
    adhoc_shelf_give_back(shelf_of(s), upload->content);
    mem_free(upload);
}

static void release(struct snapshot *snapshot) {
    struct switch_snapshot *s = (struct switch_snapshot *)snapshot;
    for (struct opened *upload = s->uploads, *next; upload; upload = next) {
        next = upload->next;
        close_upload(s, upload);
    }
    snapshot_release(s->series);
    mem_free(s);
}

static const struct snapshot *open_upload(struct switch_snapshot *s,
                                          const struct selection *selection, struct str id,
                                          struct status *st) {
    for (const struct opened *upload = s->uploads; upload; upload = upload->next)
        if (str_equal(upload->content->upload.id, id))
            return upload->snapshot;
    struct opened *upload = mem_new(struct opened, st);
    if (!upload)
        return NULL;
    upload->content =
        adhoc_shelf_open(shelf_of(s), selection->tenants, selection->tenant_count, id, st);
    if (upload->content) {
        struct source *source = upload->content->source;
        upload->snapshot = source->ops->snapshot(source, false, st);
    }
    if (!upload->snapshot) {
        close_upload(s, upload);
        return NULL;
    }
    while (!atomic_compare_exchange_weak(&s->uploads, &upload->next, upload))
        continue;
    return upload->snapshot;
}

static bool list(const struct snapshot *snapshot, const struct selection *selection,
                 struct slices *out, struct status *st) {
    struct switch_snapshot *s = (struct switch_snapshot *)snapshot;
    const struct str *id = selector_named(selection->selector, STR(LABEL_UPLOAD));
    const struct snapshot *chosen = id && id->len ? open_upload(s, selection, *id, st) : s->series;
    return chosen && chosen->source->ops->slices(chosen, selection, out, st);
}

/* An upload's slices have no names. */
static bool decode(struct source *source, const struct str *names, size_t count,
                   const struct selection *selection, struct slices *out, struct status *st) {
    struct source *series = ((const struct adhoc_switch *)source)->series;
    return series->ops->decode(series, names, count, selection, out, st);
}

void adhoc_switch_init(struct adhoc_switch *out, struct source *series, struct adhoc_shelf *shelf) {
    static const struct source_ops ops = {take, release, list, decode};
    *out = (struct adhoc_switch){{&ops}, series, shelf};
}
