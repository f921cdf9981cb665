/* The JSON report: a table of cost centres, and a tree whose nodes name them by id. */
#include <inttypes.h>

#include "pkg/format/common/document.h"
#include "pkg/format/common/reader.h"
#include "pkg/format/ghc/report.h"
#include "pkg/format/quirks.h"

struct reader {
    struct document d;
    struct ghc_report *report;
    struct numtab centre_ids;
    struct ids centres;    /* their locations */
    VEC(int64_t) node_ids; /* the cost centre of each path */
    struct buf label, module, source;
};

static void read_centre(struct reader *r) {
    struct document *d = &r->d;
    struct status *st = &d->status;
    int64_t id = 0;
    r->label.len = r->module.len = r->source.len = 0;
    while (document_member(d)) {
        if (document_key_is(d, "id"))
            id = document_integer(d);
        else if (document_key_is(d, "label"))
            buf_str(&r->label, document_string(d));
        else if (document_key_is(d, "module"))
            buf_str(&r->module, document_string(d));
        else if (document_key_is(d, "src_loc"))
            buf_str(&r->source, document_string(d));
    }
    uint32_t index;
    if (document_ok(d) && buf_ok(&r->label, st) && buf_ok(&r->module, st) &&
        buf_ok(&r->source, st) && numtab_intern(&r->centre_ids, (uint64_t)id, &index, st) &&
        vec_resize(&r->centres, r->centre_ids.len, st))
        (void)ghc_add_centre(r->report, buf_view(&r->module), buf_view(&r->label),
                             buf_view(&r->source), &r->centres.at[index], st);
}

/* Goes into the current value, a child of *node, which it replaces. */
static bool enter_node(struct reader *r, uint32_t *node) {
    struct status *st = &r->d.status;
    return document_enter(&r->d, JSON_OBJECT) &&
           paths_add(&r->report->paths, *node, PATHS_NONE, node, st) &&
           vec_push(&r->report->costs, (struct ghc_costs){0}, st) && vec_push(&r->node_ids, -1, st);
}

/* From within an array of children, goes into the next one, or else leaves the array. */
static void next_child(struct reader *r, uint32_t *node) {
    while (document_item(&r->d) && !enter_node(r, node))
        continue;
}

static void read_tree(struct reader *r) {
    struct document *d = &r->d;
    uint32_t node = PATHS_NONE;
    for (bool open = enter_node(r, &node); open && document_ok(d);) {
        struct ghc_costs *costs = &r->report->costs.at[node];
        if (!document_member(d)) {
            node = r->report->paths.at[node].parent;
            open = node != PATHS_NONE;
            if (open)
                next_child(r, &node);
        } else if (document_key_is(d, "id")) {
            r->node_ids.at[node] = document_integer(d);
        } else if (document_key_is(d, "ticks")) {
            costs->ticks = document_count(d);
        } else if (document_key_is(d, "alloc")) {
            costs->bytes = document_count(d);
        } else if (document_key_is(d, "entries")) {
            costs->entries = document_count(d);
        } else if (document_key_is(d, "children") && document_enter(d, JSON_ARRAY)) {
            next_child(r, &node);
        }
    }
}

static void read_member(struct reader *r) {
    struct document *d = &r->d;
    struct ghc_report *report = r->report;
    if (document_key_is(d, "program")) {
        (void)reader_label(report->profile, "program", document_string(d), &d->status);
    } else if (document_key_is(d, "end_time")) {
        ghc_set_date(report, document_string(d));
    } else if (document_key_is(d, "total_ticks")) {
        report->total.ticks = document_count(d);
    } else if (document_key_is(d, "total_alloc")) {
        report->total.bytes = document_count(d);
    } else if (document_key_is(d, "tick_interval")) {
        if (__builtin_mul_overflow(document_count(d), 1000, &report->tick_nanoseconds))
            document_fail(d, "\"tick_interval\" is too large");
    } else if (document_key_is(d, "profile")) {
        read_tree(r);
    } else if (document_key_is(d, "cost_centres") && document_enter(d, JSON_ARRAY)) {
        while (document_item(d))
            if (document_enter(d, JSON_OBJECT))
                read_centre(r);
    }
}

static bool name_nodes(struct reader *r, struct status *st) {
    for (size_t i = 0; i < r->node_ids.len; i++) {
        uint32_t index;
        if (!numtab_find(&r->centre_ids, (uint64_t)r->node_ids.at[i], &index))
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "the tree names cost centre %" PRId64 ", which is not listed",
                               r->node_ids.at[i]);
        r->report->paths.at[i].location = r->centres.at[index];
    }
    return r->node_ids.len ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "the GHC report has no \"profile\"");
}

static bool read_document(struct reader *r, struct str text, struct status *st) {
    document_open(&r->d, text);
    if (document_enter(&r->d, JSON_OBJECT))
        while (document_member(&r->d))
            read_member(r);
    return document_close(&r->d, st);
}

bool ghc_read_json(struct str text, struct ghc_report *report, struct status *st) {
    struct reader r = {.report = report};
    struct buf mended = {0};
    bool ok = quirks_ghc_escape_quotes(&text, &mended, st) && read_document(&r, text, st) &&
              name_nodes(&r, st);
    numtab_release(&r.centre_ids);
    vec_release(&r.centres);
    vec_release(&r.node_ids);
    buf_release(&r.label);
    buf_release(&r.module);
    buf_release(&r.source);
    buf_release(&mended);
    return ok;
}
