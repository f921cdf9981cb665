#include "pkg/rpc/connect.h"

#include "pkg/codec/json.h"
#include "pkg/codec/utf8.h"

enum { ERROR_MAX_DEPTH = 32 };

static const int http_statuses[] = {
    [STATUS_OK] = 200,
    [STATUS_CANCELLED] = 499,
    [STATUS_UNKNOWN] = 500,
    [STATUS_INVALID_ARGUMENT] = 400,
    [STATUS_DEADLINE_EXCEEDED] = 504,
    [STATUS_NOT_FOUND] = 404,
    [STATUS_ALREADY_EXISTS] = 409,
    [STATUS_PERMISSION_DENIED] = 403,
    [STATUS_RESOURCE_EXHAUSTED] = 429,
    [STATUS_FAILED_PRECONDITION] = 400,
    [STATUS_ABORTED] = 409,
    [STATUS_OUT_OF_RANGE] = 400,
    [STATUS_UNIMPLEMENTED] = 501,
    [STATUS_INTERNAL] = 500,
    [STATUS_UNAVAILABLE] = 503,
    [STATUS_DATA_LOSS] = 500,
    [STATUS_UNAUTHENTICATED] = 401,
};

int connect_http_status(enum status_code code) {
    return code <= STATUS_UNAUTHENTICATED ? http_statuses[code] : 500;
}

void connect_write_error(struct buf *out, const struct status *error) {
    buf_printf(out, "{\"code\":\"%s\",\"message\":", status_code_name(error->code));
    json_write_string(out, str_from(error->message));
    buf_byte(out, '}');
}

static enum status_code guess_code(int http_status) {
    if (http_status == 404)
        return STATUS_UNIMPLEMENTED;
    if (http_status == 413)
        return STATUS_RESOURCE_EXHAUSTED;
    if (http_status == 502)
        return STATUS_UNAVAILABLE;
    for (enum status_code code = STATUS_CANCELLED; code <= STATUS_UNAUTHENTICATED; code++)
        if (http_statuses[code] == http_status)
            return code;
    return STATUS_UNKNOWN;
}

static void set_message(struct status *error, struct str text) {
    size_t len = 0;
    for (text = str_trim(text); text.len && len + 4 < sizeof error->message;) {
        uint32_t c;
        size_t size = utf8_decode(text, &c);
        if (size && c >= ' ' && (c < 0x7f || c >= 0xa0)) {
            memcpy(error->message + len, text.ptr, size);
            len += size;
        } else {
            error->message[len++] = ' ';
        }
        text = str_slice(text, size ? size : 1, text.len);
    }
    error->message[len] = '\0';
}

/* Sets what it finds, and leaves the rest. */
static void read_json(struct str body, struct status *error) {
    struct status ignored;
    struct json_reader *json = json_reader_new(body, ERROR_MAX_DEPTH, &ignored);
    struct json_token key, value;
    bool ok = json && json_next(json, &value, &ignored) && value.kind == JSON_OBJECT;
    while (ok && json_next(json, &key, &ignored) && key.kind == JSON_KEY &&
           json_next(json, &value, &ignored)) {
        if (str_is(key.text, "message"))
            set_message(error, value.text);
        for (enum status_code code = STATUS_CANCELLED; code <= STATUS_UNAUTHENTICATED; code++)
            if (str_is(key.text, "code") && str_is(value.text, status_code_name(code)))
                error->code = code;
        ok = json_skip(json, &value, &ignored);
    }
    json_reader_free(json);
}

void connect_read_error(int http_status, struct str body, struct status *error) {
    *error = (struct status){.code = guess_code(http_status)};
    read_json(body, error);
    if (error->message[0])
        return;
    set_message(error, str_slice(body, 0, 200));
    status_set(error, error->code, "HTTP %d%s%s", http_status, error->message[0] ? ": " : "",
               error->message);
}
