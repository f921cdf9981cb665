/* An object is its version, first and last time as varints, the tenant, a varint count of labels,
 * their names and values, and a history. Each string follows its length as a varint. */
#include "ingest/totals/sender.h"

#include "ingest/quirks.h"
#include "pkg/sys/log.h"

enum { VERSION = 1, MOST_TRIES = 4 };

/* All of an object but its history. It borrows the bytes. */
struct heading {
    int64_t first, last;
    struct str tenant;
    VEC(struct label) labels;
};

static void write_labels(struct str tenant, struct labels labels, struct buf *out) {
    buf_sized(out, tenant);
    buf_varint(out, labels.len);
    for (size_t i = 0; i < labels.len; i++) {
        buf_sized(out, labels.at[i].name);
        buf_sized(out, labels.at[i].value);
    }
}

static bool tells_sender(struct label label) {
    return label.value.len && !str_is(label.name, LABEL_DELTA) && !str_is(label.name, LABEL_SPY);
}

bool sender_name(struct str tenant, struct labels labels, struct hash128 *out, struct status *st) {
    struct label *sorted = mem_array(labels.len, sizeof *sorted, st);
    if (!sorted)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < labels.len; i++)
        if (tells_sender(labels.at[i]))
            sorted[count++] = labels.at[i];
    labels_sort(sorted, count);
    struct buf text = {0};
    write_labels(tenant, (struct labels){sorted, count}, &text);
    *out = hash_digest(buf_view(&text));
    bool ok = buf_ok(&text, st);
    buf_release(&text);
    mem_free(sorted);
    return ok;
}

static bool damaged(struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "its totals are damaged");
}

static bool read_heading(struct cursor *c, struct heading *out, struct status *st) {
    uint64_t version;
    uint32_t count;
    if (!cursor_varint(c, &version) || version != VERSION)
        return status_fail(st, STATUS_FAILED_PRECONDITION, "a later release wrote its totals");
    if (!cursor_size(c, &out->first) || !cursor_size(c, &out->last) ||
        !cursor_sized(c, &out->tenant) || !cursor_count(c, &count))
        return damaged(st);
    if (!vec_resize(&out->labels, count, st))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!cursor_sized(c, &out->labels.at[i].name) || !cursor_sized(c, &out->labels.at[i].value))
            return damaged(st);
    labels_sort(out->labels.at, count);
    return true;
}

static bool read_object(struct str content, struct sender *out, struct status *st) {
    struct cursor c = cursor_over(content);
    struct heading heading = {0};
    bool ok = read_heading(&c, &heading, st) && history_read(&c, &out->history, st);
    out->first = heading.first;
    out->last = heading.last;
    vec_release(&heading.labels);
    return ok;
}

bool sender_load(struct shelf *shelf, struct sender *sender, struct status *st) {
    struct buf content = {0};
    bool ok = shelf_get(shelf, &sender->place, &content, st) &&
              (!content.len || read_object(buf_view(&content), sender, st));
    buf_release(&content);
    if (ok || st->code != STATUS_DATA_LOSS)
        return ok;
    log_warn("a cumulative profile counts in full", LOG_TEXT("error", st->message));
    history_release(&sender->history);
    return true;
}

void sender_note_time(struct sender *sender, int64_t time) {
    if (!sender->first || time < sender->first)
        sender->first = time;
    if (time > sender->last)
        sender->last = time;
}

static bool catch_up(struct shelf *shelf, struct sender *sender, struct status *st) {
    struct sender stored = {.place = sender->place};
    bool ok = sender_load(shelf, &stored, st);
    for (size_t i = sender->history.len; ok && i--;) {
        struct reading *own = &sender->history.at[i];
        if (!history_has_later(&stored.history, own))
            history_add(&stored.history, own, history_find_earlier(&stored.history, own));
    }
    sender_note_time(&stored, sender->first);
    sender_note_time(&stored, sender->last);
    history_release(&sender->history);
    *sender = stored;
    return ok;
}

bool sender_save(struct shelf *shelf, struct sender *sender, struct str tenant,
                 struct labels labels, struct status *st) {
    for (int tries = 1;; tries++) {
        struct buf content = {0};
        buf_varints(&content, VERSION, (uint64_t)sender->first, (uint64_t)sender->last);
        write_labels(tenant, labels, &content);
        history_write(&sender->history, &content);
        bool ok = shelf_put(shelf, &sender->place, &content, st);
        buf_release(&content);
        if (ok || st->code != STATUS_FAILED_PRECONDITION || tries == MOST_TRIES)
            return ok;
        if (!catch_up(shelf, sender, st))
            return false;
    }
}

static bool is_selected(const void *arg, struct str content) {
    const struct selection *selection = arg;
    struct cursor c = cursor_over(content);
    struct heading heading = {0};
    struct status ignored;
    bool has_tenant =
        read_heading(&c, &heading, &ignored) && selection_has_tenant(selection, heading.tenant);
    struct labels labels = {heading.labels.at, heading.labels.len};
    bool selected = has_tenant && selection->start <= heading.first &&
                    heading.last <= selection->end && selector_accepts(selection->selector, labels);
    vec_release(&heading.labels);
    return selected;
}

bool senders_forget(struct shelf *shelf, const struct selection *selection, struct status *st) {
    const struct selector *selector = selection->selector;
    for (size_t i = 0; i < selector->len; i++) {
        struct str name = selector->at[i].name;
        if (str_has_prefix(name, STR("__")) && !str_is(name, LABEL_NAME))
            return true; /* it may take only some of a profile's types */
    }
    return shelf_remove_if(shelf, is_selected, selection, st);
}
