#include "pkg/format/jfr/names.h"

#include "pkg/base/mem.h"

#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdef"

/* Both take what they match off the front of `s`. */
static bool take(struct str *s, const char *prefix) {
    if (!str_has_prefix(*s, str_from(prefix)))
        return false;
    *s = str_slice(*s, strlen(prefix), s->len);
    return true;
}

static size_t take_run(struct str *s, const char *characters) {
    size_t count = 0;
    while (count < s->len && s->ptr[count] && strchr(characters, s->ptr[count]))
        count++;
    *s = str_slice(*s, count, s->len);
    return count;
}

static bool is_number(struct str s) {
    return take_run(&s, DIGITS) && !s.len;
}

static bool is_lambda_tail(struct str s) {
    if (is_number(s))
        return true;
    take(&s, "$");
    take_run(&s, DIGITS);
    if (!take(&s, ".") && !take(&s, "/"))
        return false;
    take(&s, "0x");
    return take_run(&s, HEX_DIGITS) && !s.len;
}

/* What follows the last `marker`, which must not come first. */
static bool tail_after(struct str s, struct str marker, struct str *tail) {
    size_t at = str_find_last(s, marker);
    if (at == STR_NONE || at == 0)
        return false;
    *tail = str_slice(s, at + marker.len, s.len);
    return true;
}

/* The end of a generated class's name, which differs from run to run. */
static bool generated_tail(struct str s, struct str *tail) {
    *tail = s;
    if (take(tail, "jdk/internal/reflect/GeneratedMethodAccessor") && is_number(*tail))
        return true;
    if (!str_contains(s, STR("$$")))
        return false;
    return (tail_after(s, STR("$$Lambda"), tail) && is_lambda_tail(*tail)) ||
           tail_after(s, STR("$$EnhancerBySpringCGLIB$$"), tail);
}

static bool take_zstd(struct str *s) {
    return take(s, "libzstd-jni-") && take_run(s, DIGITS) && take(s, ".") && take_run(s, DIGITS) &&
           take(s, ".") && take_run(s, DIGITS) && take(s, "-") && take_run(s, DIGITS);
}

static bool take_corretto(struct str *s) {
    take(s, "lib");
    if (!take(s, "amazonCorrettoCryptoProvider"))
        return false;
    take(s, "NativeLibraries.");
    if (take_run(s, HEX_DIGITS) != 16)
        return false;
    if (!take(s, "/libcrypto"))
        take(s, "/libamazonCorrettoCryptoProvider");
    return true;
}

static bool take_async_profiler(struct str *s) {
    return take(s, "libasyncProfiler-") &&
           (take(s, "linux-arm64") || take(s, "linux-musl-x64") || take(s, "linux-x64") ||
            take(s, "macos")) &&
           take(s, "-17b9a1d8156277a98ccc871afa9a8f69215f92");
}

static const struct {
    bool (*take)(struct str *s);
    const char *name;
} libraries[] = {
    {take_zstd, "libzstd-jni-_.so"},
    {take_corretto, "libamazonCorrettoCryptoProvider_.so"},
    {take_async_profiler, "libasyncProfiler-_.so"},
};

static const char *library_name(struct str s) {
    if (!take(&s, "/tmp/"))
        take(&s, "./tmp/");
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        struct str rest = s;
        if (libraries[i].take(&rest) && (str_is(rest, ".so") || str_is(rest, ".so (deleted)")))
            return libraries[i].name;
    }
    return NULL;
}

void jfr_rewrite_symbol(struct buf *text, size_t start) {
    struct str symbol = str_slice(buf_view(text), start, text->len), tail;
    if (generated_tail(symbol, &tail)) {
        text->len -= tail.len;
        buf_byte(text, '_');
        return;
    }
    const char *library = library_name(symbol);
    if (library) {
        text->len = start;
        buf_text(text, library);
    }
}
