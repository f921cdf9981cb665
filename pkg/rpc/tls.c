#include "pkg/rpc/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>

#include "pkg/base/mem.h"
#include "pkg/sys/file.h"
#include "pkg/sys/log.h"

struct identity {
    struct buf cert, key; /* the texts, to notice a change by */
    SSL_CTX *context;
};

struct tls {
    const char *cert_path, *key_path;
    pthread_mutex_t lock;
    struct identity identity;
    struct status last_error; /* so that it is logged only once */
};

static int choose_protocol(SSL *ssl, const uint8_t **chosen, uint8_t *chosen_len,
                           const uint8_t *offered, unsigned offered_len, void *arg) {
    static const uint8_t ours[] = "\x02h2\x08http/1.1";
    (void)ssl;
    (void)arg;
    return SSL_select_next_proto((uint8_t **)chosen, chosen_len, ours, sizeof ours - 1, offered,
                                 offered_len) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

static bool openssl_failed(const char *what, const char *path, struct status *st) {
    const char *reason = ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    return status_fail(st, STATUS_INVALID_ARGUMENT, "%s %s: %s", path, what,
                       reason ? reason : "no reason given");
}

static bool make_context(const struct tls *tls, struct identity *identity, struct status *st) {
    static char no_password[] = ""; /* without one, OpenSSL would ask at the terminal */
    SSL_CTX *context = identity->context = SSL_CTX_new(TLS_server_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
        !SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20"))
        return openssl_failed("cannot be served", tls->cert_path, st);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    SSL_CTX_set_default_passwd_cb_userdata(context, no_password);
    if (SSL_CTX_use_certificate_chain_file(context, tls->cert_path) != 1)
        return openssl_failed("is no usable PEM certificate", tls->cert_path, st);
    if (SSL_CTX_use_PrivateKey_file(context, tls->key_path, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return openssl_failed("is not the certificate's key, in unencrypted PEM", tls->key_path,
                              st);
    return true;
}

static void release(struct identity *identity) {
    SSL_CTX_free(identity->context);
    buf_release(&identity->cert);
    buf_release(&identity->key);
}

static bool load(struct tls *tls, struct status *st) {
    struct identity fresh = {0}, old = tls->identity;
    bool ok =
        file_read(tls->cert_path, &fresh.cert, st) && file_read(tls->key_path, &fresh.key, st);
    bool changed = !old.context || !str_equal(buf_view(&fresh.cert), buf_view(&old.cert)) ||
                   !str_equal(buf_view(&fresh.key), buf_view(&old.key));
    if (!ok || !changed)
        goto done;
    ok = make_context(tls, &fresh, st);
    if (!ok)
        goto done;
    pthread_mutex_lock(&tls->lock);
    tls->identity = fresh;
    pthread_mutex_unlock(&tls->lock);
    fresh = old;
done:
    release(&fresh);
    return ok;
}

struct tls *tls_open(const char *cert_path, const char *key_path, struct status *st) {
    struct tls *tls = mem_new(struct tls, st);
    if (!tls)
        return NULL;
    *tls = (struct tls){
        .cert_path = cert_path, .key_path = key_path, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (load(tls, st))
        return tls;
    tls_close(tls);
    return NULL;
}

void tls_close(struct tls *tls) {
    if (tls)
        release(&tls->identity);
    mem_free(tls);
}

void tls_refresh(struct tls *tls) {
    if (file_is_stream(tls->cert_path) || file_is_stream(tls->key_path))
        return;
    struct status st = {0};
    const SSL_CTX *before = tls->identity.context;
    if (!load(tls, &st) && strcmp(st.message, tls->last_error.message) != 0)
        log_error("keeping the old certificate", LOG_TEXT("error", st.message));
    if (tls->identity.context != before)
        log_info("certificate reloaded");
    tls->last_error = st;
}

SSL *tls_accept(struct tls *tls, int fd) {
    pthread_mutex_lock(&tls->lock);
    SSL *ssl = SSL_new(tls->identity.context);
    pthread_mutex_unlock(&tls->lock);
    if (ssl && SSL_set_fd(ssl, fd)) {
        SSL_set_accept_state(ssl);
        return ssl;
    }
    SSL_free(ssl);
    return NULL;
}
