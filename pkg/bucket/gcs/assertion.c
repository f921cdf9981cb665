/* A JWT, signed with RS256 (RFC 7523). */
#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "pkg/bucket/gcs/parts.h"
#include "pkg/codec/base64.h"
#include "pkg/codec/json.h"

#define SCOPE "https://www.googleapis.com/auth/devstorage.read_write"

enum { MAX_SIGNATURE = 2048, LIFETIME_SECONDS = 3600 };

static void add_base64url(struct buf *out, struct str bytes) {
    size_t start = out->len;
    base64_encode(out, bytes);
    while (out->len > start && out->ptr[out->len - 1] == '=')
        out->len--;
    for (size_t i = start; i < out->len; i++) {
        if (out->ptr[i] == '+')
            out->ptr[i] = '-';
        else if (out->ptr[i] == '/')
            out->ptr[i] = '_';
    }
}

static bool add_claims(const struct gcs_key *key, struct str audience, struct buf *out,
                       struct status *st) {
    int64_t now = clock_unix() / CLOCK_SECOND;
    struct buf json = {0};
    buf_text(&json, "{\"alg\":\"RS256\",\"typ\":\"JWT\",\"kid\":");
    json_write_string(&json, str_from(key->private_key_id));
    buf_byte(&json, '}');
    add_base64url(out, buf_view(&json));
    json.len = 0;
    buf_text(&json, "{\"iss\":");
    json_write_string(&json, str_from(key->client_email));
    buf_text(&json, ",\"aud\":");
    json_write_string(&json, audience);
    buf_printf(&json, ",\"scope\":\"" SCOPE "\",\"iat\":%" PRId64 ",\"exp\":%" PRId64 "}", now,
               now + LIFETIME_SECONDS);
    buf_byte(out, '.');
    add_base64url(out, buf_view(&json));
    bool ok = buf_ok(&json, st) && buf_ok(out, st);
    buf_release(&json);
    return ok;
}

static bool sign(const char *pem, struct str text, uint8_t *signature, size_t *len) {
    static char no_password[] = ""; /* so that OpenSSL does not ask the terminal for one */
    BIO *source = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = source ? PEM_read_bio_PrivateKey(source, NULL, NULL, no_password) : NULL;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok = key && context && EVP_PKEY_is_a(key, "RSA") &&
              EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
              EVP_DigestSign(context, signature, len, (const uint8_t *)text.ptr, text.len) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    BIO_free(source);
    ERR_clear_error();
    return ok;
}

bool gcs_write_assertion(const struct gcs_key *key, struct str audience, struct buf *out,
                         struct status *st) {
    uint8_t signature[MAX_SIGNATURE];
    size_t len = sizeof signature, start = out->len;
    if (!add_claims(key, audience, out, st))
        return false;
    if (!sign(key->private_key, str_slice(buf_view(out), start, out->len), signature, &len))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "its private_key is not an RSA key in PEM");
    buf_byte(out, '.');
    add_base64url(out, str_bytes(signature, len));
    return buf_ok(out, st);
}
