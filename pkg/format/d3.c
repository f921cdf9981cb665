#include "pkg/format/d3.h"

#include "pkg/codec/json.h"

static void write_note(struct buf *out, const struct nodejs_note *note) {
    const char *is_javascript = note->is_javascript ? "true" : "false";
    buf_printf(out, "\"javascript\":%s,\"v8_jit\":%s,\"realName\":", is_javascript, is_javascript);
    json_write_string(out, note->real_name);
    buf_text(out, ",\"optimized\":");
    buf_i64(out, note->optimized);
    if (note->argument_adaptor) {
        buf_text(out, ",\"argumentAdaptor\":");
        buf_i64(out, note->argument_adaptor);
    }
}

static void write_extras(struct buf *out, const struct frame *frame,
                         const struct nodejs_note *note) {
    if (!frame->file.len && !note)
        return;
    buf_text(out, ",\"extras\":{");
    if (note)
        write_note(out, note);
    if (frame->file.len) {
        buf_text(out, note ? ",\"file\":" : "\"file\":");
        json_write_string(out, frame->file);
        out->len -= !out->failed; /* the line goes inside the closing quote */
        buf_byte(out, ':');
        buf_i64(out, frame->line);
        buf_byte(out, '"');
    }
    buf_byte(out, '}');
}

/* All of a node up to its first child. */
static void open_node(struct buf *out, const struct annotated_tree *annotated, uint32_t node) {
    const struct tree *tree = annotated->tree;
    const struct frame root = {.name = STR("root")};
    const struct frame *frame = node ? &tree->frames[tree->frame[node]] : &root;
    bool has_note = annotated->notes && annotated->notes[node].real_name.ptr;
    buf_text(out, "{\"name\":");
    json_write_string(out, frame->name);
    buf_text(out, ",\"libtype\":");
    json_write_string(out, frame->kind);
    buf_text(out, ",\"value\":");
    buf_i64(out, tree->self[node]);
    write_extras(out, frame, has_note ? &annotated->notes[node] : NULL);
    buf_text(out, ",\"children\":[");
}

static void close_nodes(struct buf *out, const struct tree *tree, uint32_t from,
                        uint32_t ancestor) {
    for (uint32_t node = from; node != ancestor; node = tree->parent[node])
        buf_text(out, "]}");
}

bool d3_write(const struct annotated_tree *annotated, const struct cancel *cancel, struct buf *out,
              struct status *st) {
    const struct tree *tree = annotated->tree;
    open_node(out, annotated, 0);
    for (uint32_t i = 1; i < tree->count; i++) {
        close_nodes(out, tree, i - 1, tree->parent[i]);
        if (tree->parent[i] != i - 1)
            buf_byte(out, ',');
        open_node(out, annotated, i);
        if (!buf_ok(out, st) || !cancel_poll(cancel, i, st) ||
            !cancel_step(tree->frames[tree->frame[i]].name.len, st))
            return false;
    }
    close_nodes(out, tree, tree->count - 1, 0);
    buf_text(out, "]}\n");
    return buf_ok(out, st);
}
