/* No message here quotes the file or a header: a secret may have been put in the wrong place. */
#include "pkg/rpc/auth.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <pthread.h>

#include "pkg/base/hash.h"
#include "pkg/base/vec.h"
#include "pkg/codec/base64.h"
#include "pkg/rpc/header.h"
#include "pkg/rpc/tenant.h"
#include "pkg/sys/file.h"
#include "pkg/sys/log.h"

#define DIGEST_PREFIX "sha256:"
#define SECRET_PREFIX "fornax_" /* lets scanners recognise a leaked one */

enum { MAX_NAME = 128 };

struct credential {
    struct auth_grant grant;
    uint8_t digest[SHA256_DIGEST_LENGTH];
};

struct credentials {
    VEC_OF(struct credential);
    struct buf text; /* what they point into */
};

struct auth {
    char *path;
    pthread_mutex_t lock;
    struct credentials credentials;
    struct status last_error; /* so that it is logged only once */
};

void auth_make_secret(char secret[AUTH_SECRET_SIZE]) {
    uint8_t bytes[(AUTH_SECRET_SIZE - sizeof SECRET_PREFIX) / 2];
    hash_random(bytes, sizeof bytes);
    memcpy(secret, SECRET_PREFIX, sizeof SECRET_PREFIX);
    str_hex(bytes, sizeof bytes, secret + strlen(SECRET_PREFIX));
}

static bool hash_secret(struct str secret, uint8_t digest[SHA256_DIGEST_LENGTH],
                        struct status *st) {
    return SHA256((const uint8_t *)secret.ptr, secret.len, digest) ||
           status_fail(st, STATUS_INTERNAL, "OpenSSL cannot compute SHA-256");
}

static bool check_name(struct str name, struct status *st) {
    bool ok = name.len <= MAX_NAME && str_is_word(name, "-_.@");
    return ok || status_fail(st, STATUS_INVALID_ARGUMENT,
                             "a name is 1 to %d letters, digits and -_.@", MAX_NAME);
}

static bool read_scopes(struct str list, unsigned *scopes, struct status *st) {
    *scopes = 0;
    for (bool more = true; more;) {
        struct str scope;
        more = str_cut(list, ',', &scope, &list);
        if (str_is(scope, "metrics"))
            *scopes |= AUTH_METRICS;
        else if (str_is(scope, "read"))
            *scopes |= AUTH_METRICS | AUTH_READ;
        else if (str_is(scope, "write"))
            *scopes |= AUTH_WRITE;
        else if (str_is(scope, "admin"))
            *scopes |= AUTH_METRICS | AUTH_READ | AUTH_WRITE | AUTH_ADMIN;
        else
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "a scope is metrics, read, write or admin");
    }
    return true;
}

bool auth_check_tenants(struct str list, struct status *st) {
    if (str_is(list, "*"))
        return true;
    for (bool more = true; more;) {
        struct str id;
        more = str_cut(list, ',', &id, &list);
        if (!tenant_check(id, st) || str_contains(id, STR("*")))
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "the tenants are IDs with commas between them, or * alone");
    }
    return true;
}

bool auth_make_entry(const char *name, const char *scopes, const char *tenants, const char *secret,
                     struct buf *line, struct status *st) {
    unsigned ignored;
    if (!check_name(str_from(name), st) || !read_scopes(str_from(scopes), &ignored, st) ||
        !auth_check_tenants(str_from(tenants), st))
        return false;
    size_t len = 0;
    while (isgraph((uint8_t)secret[len]))
        len++;
    if (secret[len] || len < AUTH_MIN_SECRET)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "a secret is %d or more ASCII characters, without spaces",
                           AUTH_MIN_SECRET);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    char hex[2 * sizeof digest + 1];
    if (!hash_secret(str_from(secret), digest, st))
        return false;
    str_hex(digest, sizeof digest, hex);
    buf_printf(line, "%s %s %s " DIGEST_PREFIX "%s\n", name, scopes, tenants, hex);
    return buf_ok(line, st);
}

bool auth_allows_tenant(const struct auth_grant *grant, struct str tenant) {
    for (struct str rest = grant->tenants, id; rest.len;) {
        (void)str_cut(rest, ',', &id, &rest);
        if (str_is(id, "*") || str_equal(id, tenant))
            return true;
    }
    return false;
}

static struct str next_word(struct str *text) {
    struct str rest = str_trim(*text);
    size_t len = 0;
    while (len < rest.len && !isspace((uint8_t)rest.ptr[len]))
        len++;
    *text = str_slice(rest, len, rest.len);
    return str_slice(rest, 0, len);
}

static bool read_line(struct str line, struct credentials *all, struct status *st) {
    struct credential entry = {.grant.name = next_word(&line)};
    struct str scopes = next_word(&line);
    entry.grant.tenants = next_word(&line);
    struct str digest = next_word(&line);
    if (next_word(&line).len || !str_has_prefix(digest, STR(DIGEST_PREFIX)) ||
        !str_unhex(str_slice(digest, strlen(DIGEST_PREFIX), digest.len), entry.digest,
                   sizeof entry.digest))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "expected NAME SCOPES TENANTS " DIGEST_PREFIX
                           "DIGEST, as `fornax token` prints it");
    for (size_t i = 0; i < all->len; i++)
        if (memcmp(all->at[i].digest, entry.digest, sizeof entry.digest) == 0)
            return status_fail(st, STATUS_INVALID_ARGUMENT, "an earlier line has the same secret");
    return check_name(entry.grant.name, st) && read_scopes(scopes, &entry.grant.scopes, st) &&
           auth_check_tenants(entry.grant.tenants, st) && vec_push(all, entry, st);
}

static bool read_lines(const char *path, struct credentials *all, struct status *st) {
    struct str text = buf_view(&all->text), line, comment;
    for (size_t number = 1; text.len; number++) {
        (void)str_cut(text, '\n', &line, &text);
        (void)str_cut(line, '#', &line, &comment);
        if (str_trim(line).len && !read_line(line, all, st))
            return status_wrap(st, "%s line %zu", path, number);
    }
    return true;
}

static void release(struct credentials *all) {
    vec_release(all);
    buf_release(&all->text);
}

static bool load(struct auth *auth, bool *changed, struct status *st) {
    struct credentials fresh = {0};
    bool ok = file_read(auth->path, &fresh.text, st);
    *changed = !str_equal(buf_view(&fresh.text), buf_view(&auth->credentials.text));
    if (!ok || !*changed)
        goto done;
    ok = read_lines(auth->path, &fresh, st);
    if (!ok)
        goto done;
    pthread_mutex_lock(&auth->lock);
    struct credentials old = auth->credentials;
    auth->credentials = fresh;
    pthread_mutex_unlock(&auth->lock);
    fresh = old;
done:
    release(&fresh);
    return ok;
}

struct auth *auth_open(const char *path, struct status *st) {
    struct auth *auth = mem_new(struct auth, st);
    if (!auth)
        return NULL;
    auth->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    auth->path = mem_strdup(path, st);
    bool changed;
    if (auth->path && load(auth, &changed, st)) {
        if (auth->credentials.len)
            return auth;
        status_set(st, STATUS_INVALID_ARGUMENT, "%s holds no credentials", path);
    }
    auth_close(auth);
    return NULL;
}

void auth_close(struct auth *auth) {
    if (!auth)
        return;
    release(&auth->credentials);
    mem_free(auth->path);
    mem_free(auth);
}

void auth_refresh(struct auth *auth) {
    if (file_is_stream(auth->path))
        return;
    struct status st = {0};
    bool changed, ok = load(auth, &changed, &st);
    if (ok && changed)
        log_info("credentials reloaded", LOG_NUMBER("count", auth->credentials.len));
    if (!ok && strcmp(st.message, auth->last_error.message) != 0)
        log_error("keeping the old credentials", LOG_TEXT("error", st.message));
    auth->last_error = st;
}

static bool refuse(struct status *st) {
    return status_fail(st, STATUS_UNAUTHENTICATED, "the credentials are not valid");
}

/* A `name` of NULL matches any. */
static bool look_up(struct auth *auth, const struct str *name, struct str secret,
                    struct arena *arena, struct auth_grant *out, struct status *st) {
    uint8_t digest[SHA256_DIGEST_LENGTH];
    /* A script that hashes an unset variable writes a line for the empty secret. */
    if (!secret.len)
        return refuse(st);
    if (!hash_secret(secret, digest, st))
        return false;
    pthread_mutex_lock(&auth->lock);
    const struct auth_grant *found = NULL;
    for (size_t i = 0; i < auth->credentials.len; i++)
        if (CRYPTO_memcmp(auth->credentials.at[i].digest, digest, sizeof digest) == 0)
            found = &auth->credentials.at[i].grant;
    bool ok;
    if (!found || (name && !str_equal(*name, found->name))) {
        ok = refuse(st);
    } else {
        out->scopes = found->scopes;
        ok = arena_str(arena, found->name, &out->name, st) &&
             arena_str(arena, found->tenants, &out->tenants, st);
    }
    pthread_mutex_unlock(&auth->lock);
    return ok;
}

bool auth_verify(struct auth *auth, struct str authorization, struct arena *arena,
                 struct auth_grant *out, struct status *st) {
    struct str scheme = next_word(&authorization), given = str_trim(authorization);
    if (header_is(scheme, "bearer"))
        return look_up(auth, NULL, given, arena, out, st);
    if (!header_is(scheme, "basic"))
        return status_fail(st, STATUS_UNAUTHENTICATED,
                           "credentials are needed: send a bearer token, or a name and password");
    struct buf pair = {0};
    struct str name, secret;
    bool ok = false;
    if (base64_decode(given, &pair, st) && str_cut(buf_view(&pair), ':', &name, &secret))
        ok = look_up(auth, &name, secret, arena, out, st);
    else if (buf_ok(&pair, st)) /* or else it was memory that lacked */
        ok = refuse(st);
    buf_release(&pair);
    return ok;
}
