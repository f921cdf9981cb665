#include "pkg/bucket/cloud/settings.h"

#include <stdlib.h>

#include "pkg/bucket/backend.h"
#include "pkg/bucket/bucket.h"
#include "pkg/sys/file.h"

/* Every store allows 1,024 bytes for the prefix and the key together. */
enum { MAX_PREFIX = 1024 - BUCKET_MAX_KEY - 1, MAX_NAME = 255 };

const char *cloud_variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

struct str cloud_value(const char *name) {
    return str_trim(str_from(getenv(name)));
}

const char *cloud_either(const char *first, const char *second) {
    return cloud_variable(first) ? first : second;
}

static bool has_any(struct str text, const char *set) {
    str_take_run(&text, set, false);
    return text.len > 0;
}

bool cloud_is_word(struct str text, size_t longest) {
    return !has_any(text, "/!*'()") && text.len <= longest && bucket_key_is_valid(text);
}

static bool check_place(struct str rest, struct str name, struct str prefix, struct status *st) {
    if (has_any(rest, "@?"))
        return status_fail(st, STATUS_INVALID_ARGUMENT, BUCKET_URL_WITH_SECRET);
    if (!cloud_is_word(name, MAX_NAME))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "\"%.*s\" is not the name of a bucket",
                           STR_ARG(name));
    if (prefix.len && (prefix.len > MAX_PREFIX || !bucket_key_is_valid(prefix)))
        return status_fail(
            st, STATUS_INVALID_ARGUMENT,
            "the prefix of a bucket must be a path of at most %d letters, digits and "
            ". _ - / ! * ' ( )",
            MAX_PREFIX);
    return true;
}

bool cloud_place_read(const char *url, const char *scheme, struct arena *arena,
                      struct cloud_place *out, struct status *st) {
    struct str name, prefix, rest = str_trim_end(str_from(url + strlen(scheme)), '/');
    str_cut(rest, '/', &name, &prefix);
    if (!check_place(rest, name, prefix, st))
        return false;
    *out = (struct cloud_place){
        .url = arena_text(arena, str_trim_end(str_from(url), '/'), st),
        .name = arena_text(arena, name, st),
        .prefix =
            arena_printf(arena, st, "%.*s%s", (int)prefix.len, prefix.ptr, prefix.len ? "/" : ""),
    };
    return out->url && out->name && out->prefix;
}

bool cloud_check_endpoint(const char *source, struct str *endpoint, struct status *st) {
    *endpoint = str_trim_end(*endpoint, '/');
    bool has_scheme =
        str_has_prefix(*endpoint, STR("https://")) || str_has_prefix(*endpoint, STR("http://"));
    return (has_scheme && !has_any(*endpoint, "@?# \t\r\n")) ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "%s must look like https://HOST or http://HOST:PORT", source);
}

bool cloud_endpoint(const char *variable, const char *usual, struct str *out, struct status *st) {
    *out = cloud_variable(variable) ? cloud_value(variable) : str_from(usual);
    return cloud_check_endpoint(variable, out, st);
}

bool cloud_host(const char *variable, const char *usual, struct arena *arena, struct str *out,
                struct status *st) {
    struct str host = cloud_variable(variable) ? cloud_value(variable) : str_from(usual);
    const char *scheme = str_contains(host, STR("://")) ? "" : "http://";
    *out = str_from(arena_printf(arena, st, "%s%.*s", scheme, (int)host.len, host.ptr));
    return out->ptr && cloud_check_endpoint(variable, out, st);
}

/* Whether what was given as a path may be the secret itself, which a message must not repeat. A
 * token has no slash. A key, as JSON or in base64, has a brace or is long. */
static bool may_be_secret(struct str path) {
    return !has_any(path, "/") || has_any(path, "{\n") || path.len > 256;
}

bool cloud_read_file(const char *variable, struct buf *out, struct status *st) {
    struct str path = str_from(cloud_variable(variable));
    if (file_read(path.ptr, out, st))
        return true;
    if (st->code == STATUS_RESOURCE_EXHAUSTED)
        return false;
    if (may_be_secret(path))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "%s must be the path of a file that can be read", variable);
    st->code = STATUS_INVALID_ARGUMENT;
    return status_wrap(st, "%s", variable);
}
