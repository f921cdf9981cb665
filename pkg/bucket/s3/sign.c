/* Signature Version 4. libcurl has it too, but before 8.10 it misorders two headers where one's
 * name begins the other's, as those of SSE-KMS do. */
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "pkg/bucket/s3/parts.h"

enum { MAX_HEADERS = 16 };

struct digest {
    uint8_t bytes[SHA256_DIGEST_LENGTH];
};

struct hex {
    char text[2 * SHA256_DIGEST_LENGTH + 1];
};

struct header {
    struct str name, value;
};

static struct hex hex_of(struct digest digest) {
    struct hex hex;
    str_hex(digest.bytes, sizeof digest.bytes, hex.text);
    return hex;
}

static struct hex hash(struct cloud_head *head, struct str text) {
    struct digest digest = {0};
    head->failed |= !SHA256((const uint8_t *)text.ptr, text.len, digest.bytes);
    return hex_of(digest);
}

static struct digest hmac(struct cloud_head *head, struct str key, struct str text) {
    struct digest digest = {0};
    head->failed |= !HMAC(EVP_sha256(), key.ptr, (int)key.len, (const uint8_t *)text.ptr, text.len,
                          digest.bytes, NULL);
    return digest;
}

static int compare_names(const void *a, const void *b) {
    return str_compare(((const struct header *)a)->name, ((const struct header *)b)->name);
}

/* Appends the canonical headers to `out`, and their names to `names`. */
static void write_headers(const struct cloud_head *head, struct buf *out, struct buf *names) {
    struct header headers[MAX_HEADERS];
    size_t count = 0;
    for (const struct curl_slist *line = head->lines; line && count < MAX_HEADERS;
         line = line->next) {
        struct header *header = &headers[count++];
        str_cut(str_from(line->data), ':', &header->name, &header->value);
    }
    qsort(headers, count, sizeof *headers, compare_names);
    for (size_t i = 0; i < count; i++) {
        buf_str(out, headers[i].name);
        buf_byte(out, ':');
        buf_str(out, str_trim(headers[i].value));
        buf_byte(out, '\n');
        buf_text(names, i ? ";" : "");
        buf_str(names, headers[i].name);
    }
}

static struct hex hash_request(struct cloud_head *head, const char *method, const char *payload,
                               struct buf *names) {
    struct cloud_target target = cloud_head_target(head);
    struct buf text = {0};
    buf_printf(&text, "%s\n%.*s\n%.*s\n", method, (int)target.path.len, target.path.ptr,
               (int)target.query.len, target.query.ptr);
    write_headers(head, &text, names);
    buf_printf(&text, "\n%s\n%s", buf_terminated(names), payload);
    struct hex hex = hash(head, buf_view(&text));
    head->failed |= text.failed || names->failed;
    buf_release(&text);
    return hex;
}

/* The key is derived by each part of the scope in turn. */
static struct hex sign(struct cloud_head *head, const char *key, struct str scope,
                       struct str text) {
    char first[sizeof "AWS4" + sizeof((struct cloud_secret *)0)->key];
    (void)snprintf(first, sizeof first, "AWS4%s", key);
    struct digest digest;
    for (struct str part, with = str_from(first); scope.len;) {
        str_cut(scope, '/', &part, &scope);
        digest = hmac(head, with, part);
        with = str_bytes(digest.bytes, sizeof digest.bytes);
    }
    return hex_of(hmac(head, str_bytes(digest.bytes, sizeof digest.bytes), text));
}

void s3_sign(struct cloud_head *head, const struct cloud_request *request, const char *region,
             const struct cloud_secret *secret) {
    char now[32], scope[128], text[320];
    (void)strftime(now, sizeof now, "%Y%m%dT%H%M%SZ",
                   gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    (void)snprintf(scope, sizeof scope, "%.8s/%s/s3/aws4_request", now, region);
    struct hex payload = hash(head, request->body);
    struct str host = cloud_head_target(head).host;
    cloud_head_add(head, "host: %.*s", (int)host.len, host.ptr);
    cloud_head_add(head, "x-amz-content-sha256: %s", payload.text);
    cloud_head_add(head, "x-amz-date: %s", now);
    if (secret->token[0])
        cloud_head_add(head, "x-amz-security-token: %s", secret->token);
    struct buf names = {0};
    struct hex summary = hash_request(head, request->method, payload.text, &names);
    (void)snprintf(text, sizeof text, "AWS4-HMAC-SHA256\n%s\n%s\n%s", now, scope, summary.text);
    struct hex signature = sign(head, secret->key, str_from(scope), str_from(text));
    cloud_head_add(
        head, "authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
        secret->id, scope, buf_terminated(&names), signature.text);
    buf_release(&names);
}
