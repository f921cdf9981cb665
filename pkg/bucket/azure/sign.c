/* Shared Key: an HMAC of the method, some headers and the resource, each on a line. */
#include <openssl/hmac.h>

#include "pkg/bucket/azure/parts.h"
#include "pkg/codec/base64.h"
#include "pkg/codec/percent.h"

static void add_line(struct buf *text, struct str line) {
    buf_str(text, line);
    buf_byte(text, '\n');
}

static void add_headers(const struct cloud_head *head, const struct cloud_request *request,
                        struct buf *text) {
    buf_printf(text, "%s\n\n\n", request->method); /* no encoding or language */
    if (request->body.len)
        buf_u64(text, request->body.len);
    buf_byte(text, '\n');
    add_line(text, cloud_head_value(head, "content-md5"));
    add_line(text, cloud_head_value(head, "content-type"));
    buf_text(text, "\n\n"); /* no Date or If-Modified-Since */
    add_line(text, cloud_head_value(head, "if-match"));
    add_line(text, cloud_head_value(head, "if-none-match"));
    buf_byte(text, '\n'); /* no If-Unmodified-Since */
    add_line(text, cloud_head_value(head, "range"));
    for (const struct curl_slist *line = head->lines; line; line = line->next) {
        struct str name, value;
        str_cut(str_from(line->data), ':', &name, &value);
        if (str_has_prefix(name, STR("x-ms-"))) {
            buf_printf(text, "%.*s:", STR_ARG(name));
            add_line(text, str_trim(value));
        }
    }
}

static void add_resource(const struct cloud_head *head, const char *account, struct buf *text) {
    struct cloud_target target = cloud_head_target(head);
    buf_printf(text, "/%s", account);
    buf_str(text, target.path);
    for (struct str name, value, rest = target.query; rest.len;) {
        str_cut(rest, '&', &value, &rest);
        str_cut(value, '=', &name, &value);
        buf_printf(text, "\n%.*s:", STR_ARG(name));
        while (value.len)
            buf_byte(text, percent_take_byte(&value));
    }
}

void azure_sign(struct cloud_head *head, const struct cloud_request *request,
                const struct cloud_secret *secret) {
    struct buf text = {0}, key = {0};
    struct status ignored;
    uint8_t digest[EVP_MAX_MD_SIZE], signature[2 * EVP_MAX_MD_SIZE];
    unsigned len;
    add_headers(head, request, &text);
    add_resource(head, secret->id, &text);
    if (!text.failed && base64_decode(str_from(secret->key), &key, &ignored) && !key.failed &&
        HMAC(EVP_sha256(), key.ptr, (int)key.len, (const uint8_t *)text.ptr, text.len, digest,
             &len) &&
        EVP_EncodeBlock(signature, digest, (int)len))
        cloud_head_add(head, "authorization: SharedKey %s:%s", secret->id, (const char *)signature);
    else
        head->failed = true;
    buf_release(&text);
    buf_release(&key);
}
