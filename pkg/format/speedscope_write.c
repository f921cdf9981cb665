#include "pkg/format/speedscope_write.h"

#include "pkg/codec/json.h"

static const char *unit_name(struct str unit) {
    static const char *const listed[] = {"nanoseconds", "microseconds", "milliseconds", "seconds",
                                         "bytes"};
    for (size_t i = 0; i < COUNT_OF(listed); i++)
        if (str_is(unit, listed[i]))
            return listed[i];
    return "none";
}

static void write_frames(const struct tree *tree, struct buf *out) {
    for (uint32_t i = 0; i < tree->frame_count && cancel_step(tree->frames[i].name.len, NULL);
         i++) {
        const struct frame *frame = &tree->frames[i];
        buf_text(out, i ? ",{\"name\":" : "{\"name\":");
        json_write_string(out, frame->name);
        if (frame->file.len) {
            buf_text(out, ",\"file\":");
            json_write_string(out, frame->file);
        }
        if (frame->line) {
            buf_text(out, ",\"line\":");
            buf_i64(out, frame->line);
        }
        buf_byte(out, '}');
    }
}

/* In preorder, the text of the last node's stack starts with that of the next node's parent. */
static bool write_samples(const struct tree *tree, const struct cancel *cancel, struct buf *out,
                          struct status *st) {
    size_t *text_len = mem_array(tree->count, sizeof *text_len, st);
    struct buf stack = {0};
    bool ok = text_len != NULL;
    const char *opening = "[";
    for (uint32_t node = 0; ok && node < tree->count; node++) {
        if (node) {
            stack.len = stack.ptr ? text_len[tree->parent[node]] : 0;
            buf_text(&stack, stack.len ? "," : "");
            buf_u64(&stack, tree->frame[node]);
            text_len[node] = stack.len;
        }
        if (tree->self[node]) {
            buf_text(out, opening);
            buf_str(out, buf_view(&stack));
            buf_byte(out, ']');
            opening = ",[";
        }
        ok = buf_ok(&stack, st) && cancel_poll(cancel, node, st) && cancel_step(stack.len, st);
    }
    buf_release(&stack);
    mem_free(text_len);
    return ok;
}

static void write_weights(const struct tree *tree, struct buf *out) {
    const char *separator = "";
    for (uint32_t node = 0; node < tree->count; node++) {
        if (tree->self[node]) {
            buf_text(out, separator);
            buf_i64(out, tree->self[node]);
            separator = ",";
        }
    }
}

bool speedscope_write(const struct tree *tree, struct measure measure, struct str title,
                      const struct cancel *cancel, struct buf *out, struct status *st) {
    struct str name = title.len ? title : measure.type;
    buf_text(out, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                  "\"exporter\":\"fornax\",\"name\":");
    json_write_string(out, name);
    buf_text(out, ",\"activeProfileIndex\":0,\"shared\":{\"frames\":[");
    write_frames(tree, out);
    buf_text(out, "]},\"profiles\":[{\"type\":\"sampled\",\"name\":");
    json_write_string(out, name);
    buf_printf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":", unit_name(measure.unit));
    buf_i64(out, tree->total);
    buf_text(out, ",\"samples\":[");
    if (!write_samples(tree, cancel, out, st))
        return false;
    buf_text(out, "],\"weights\":[");
    write_weights(tree, out);
    buf_text(out, "]}]}\n");
    return cancel_check_current(st) && buf_ok(out, st);
}
