#include "pkg/bucket/cloud/head.h"

#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>

#include "pkg/codec/percent.h"

enum { MAX_LINE = 17 << 10 }; /* above the longest token */

void cloud_head_add(struct cloud_head *head, const char *fmt, ...) {
    char line[MAX_LINE];
    va_list args;
    va_start(args, fmt);
    int len = vsnprintf(line, sizeof line, fmt, args);
    va_end(args);
    struct curl_slist *longer =
        len < 0 || len >= MAX_LINE ? NULL : curl_slist_append(head->lines, line);
    if (longer)
        head->lines = longer;
    else
        head->failed = true;
}

void cloud_head_add_md5(struct cloud_head *head, struct str body) {
    uint8_t digest[EVP_MAX_MD_SIZE], text[2 * EVP_MAX_MD_SIZE];
    unsigned len;
    if (EVP_Digest(body.ptr, body.len, digest, &len, EVP_md5(), NULL) &&
        EVP_EncodeBlock(text, digest, (int)len))
        cloud_head_add(head, "content-md5: %s", (const char *)text);
    else
        head->failed = true;
}

void cloud_head_add_etag_conditions(struct cloud_head *head, const struct cloud_request *request) {
    if (request->conditional && request->expected)
        cloud_head_add(head, "if-match: %s", request->expected->text);
    else if (request->conditional)
        cloud_head_add(head, "if-none-match: *");
    else if (request->known)
        cloud_head_add(head, "if-none-match: %s", request->known->text);
}

/* S3 checks the signature against the path in just this form. */
void cloud_head_add_path(struct cloud_head *head, const char *path) {
    struct str part, rest = str_from(path);
    while (str_cut(rest, '/', &part, &rest)) {
        percent_encode(&head->url, part);
        buf_byte(&head->url, '/');
    }
    percent_encode(&head->url, part);
}

void cloud_add_parameter(struct buf *query, const char *name, struct str value) {
    if (!value.len)
        return;
    buf_printf(query, "%s%s=", query->len ? "&" : "", name);
    percent_encode(query, value);
}

struct str cloud_head_value(const struct cloud_head *head, const char *name) {
    for (const struct curl_slist *line = head->lines; line; line = line->next) {
        struct str found, value;
        str_cut(str_from(line->data), ':', &found, &value);
        if (str_is(found, name))
            return str_trim(value);
    }
    return STR("");
}

struct cloud_target cloud_head_target(const struct cloud_head *head) {
    struct cloud_target target;
    struct str scheme, rest;
    str_cut(buf_view(&head->url), ':', &scheme, &rest);
    rest = str_slice(rest, strlen("//"), rest.len);
    target.host = str_take_run(&rest, "/", false);
    str_cut(rest, '?', &target.path, &target.query);
    struct str usual_port = str_is(scheme, "https") ? STR(":443") : STR(":80");
    if (str_has_suffix(target.host, usual_port))
        target.host.len -= usual_port.len;
    return target;
}

void cloud_head_release(struct cloud_head *head) {
    buf_release(&head->url);
    curl_slist_free_all(head->lines);
    *head = (struct cloud_head){0};
}
