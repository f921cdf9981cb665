#include "source/pyroscope/format/window.h"

static bool window_has(const struct window *window, struct byte_range range) {
    struct byte_range within = {range.offset - window->offset, range.size};
    return window->bytes.len && range.offset >= window->offset &&
           byte_range_fits(within, window->bytes.len);
}

bool window_get(struct window *window, struct byte_range range, struct str *out,
                struct status *st) {
    if (!window_has(window, range)) {
        if (!region_read(window->region, range, &window->bytes, st))
            return false;
        window->offset = range.offset;
    }
    *out = (struct str){window->bytes.ptr + (range.offset - window->offset), range.size};
    return true;
}

bool window_get_tail(struct window *window, uint64_t size, struct str *out, struct status *st) {
    uint64_t all = window->region->range.size, taken = size < all ? size : all;
    return window_get(window, (struct byte_range){all - taken, taken}, out, st);
}

void window_release(struct window *window) {
    buf_release(&window->bytes);
}
