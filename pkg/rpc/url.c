#include "pkg/rpc/url.h"

#include "pkg/codec/percent.h"

static bool unescape(struct str text, struct arena *arena, struct str *out, struct status *st) {
    char *plain = arena_array(arena, text.len + 1, 1, st);
    if (!plain)
        return false;
    size_t len = 0;
    while (text.len) {
        if (str_take_prefix(&text, STR("+")))
            plain[len++] = ' ';
        else
            plain[len++] = percent_take_byte(&text);
    }
    *out = (struct str){plain, len};
    return true;
}

bool url_read_query(struct str query, struct arena *arena, const struct rpc_header **parameters,
                    size_t *count, struct status *st) {
    size_t most = 1 + str_count(query, '&');
    struct rpc_header *pairs = arena_array(arena, most, sizeof *pairs, st);
    if (!pairs)
        return false;
    *parameters = pairs;
    *count = 0;
    while (query.len) {
        struct str pair, name, value;
        (void)str_cut(query, '&', &pair, &query);
        if (!pair.len)
            continue;
        (void)str_cut(pair, '=', &name, &value);
        if (!unescape(name, arena, &pairs[*count].name, st) ||
            !unescape(value, arena, &pairs[*count].value, st))
            return false;
        ++*count;
    }
    return true;
}
