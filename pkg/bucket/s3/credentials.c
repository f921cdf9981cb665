#include "pkg/bucket/s3/credentials.h"

#include <stdlib.h>

#include "pkg/bucket/s3/settings.h"
#include "pkg/sys/file.h"
#include "pkg/sys/log.h"

/* Keys go into headers, so they hold nothing but visible ASCII. */
static bool copy_key(char *into, size_t size, struct str value, const char *what,
                     struct status *st) {
    value = str_trim(value);
    if (value.len >= size)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the %s is too long", what);
    for (size_t i = 0; i < value.len; i++) {
        if (value.ptr[i] <= ' ' || value.ptr[i] > '~')
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "the %s holds a space or a character that is not ASCII", what);
        into[i] = value.ptr[i];
    }
    into[value.len] = '\0';
    return true;
}

static bool set_keys(struct s3_keys *keys, struct str id, struct str secret, struct str token,
                     struct status *st) {
    return copy_key(keys->id, sizeof keys->id, id, "access key ID", st) &&
           copy_key(keys->secret, sizeof keys->secret, secret, "secret access key", st) &&
           copy_key(keys->token, sizeof keys->token, token, "session token", st);
}

static bool parse_profile(struct str rest, const char *profile, struct s3_keys *keys,
                          struct status *st) {
    struct str id = {0}, secret = {0}, token = {0}, line, name, value;
    for (bool inside = false; rest.len;) {
        str_cut(rest, '\n', &line, &rest);
        line = str_trim(line);
        if (str_has_prefix(line, STR("["))) {
            str_cut(str_slice(line, 1, line.len), ']', &name, &value);
            inside = str_is(str_trim(name), profile);
        } else if (inside && str_cut(line, '=', &name, &value)) {
            name = str_trim(name);
            if (str_is(name, "aws_access_key_id"))
                id = value;
            else if (str_is(name, "aws_secret_access_key"))
                secret = value;
            else if (str_is(name, "aws_session_token"))
                token = value;
        }
    }
    if (!id.len || !secret.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "it has no profile [%.64s] with aws_access_key_id and "
                           "aws_secret_access_key",
                           profile);
    return set_keys(keys, id, secret, token, st);
}

static bool load(struct s3_credentials *credentials, struct status *st) {
    struct buf text = {0};
    struct s3_keys keys;
    bool ok = file_read(credentials->path, &text, st);
    if (ok && !parse_profile(buf_view(&text), credentials->profile, &keys, st))
        ok = status_wrap(st, "%s", credentials->path);
    buf_release(&text);
    if (ok)
        credentials->keys = keys;
    else if (st->code != STATUS_RESOURCE_EXHAUSTED)
        st->code = STATUS_INVALID_ARGUMENT;
    return ok;
}

static bool find_file(struct s3_credentials *credentials, struct arena *arena, struct status *st) {
    const char *path = s3_variable("AWS_SHARED_CREDENTIALS_FILE"), *home = s3_variable("HOME");
    const char *profile = s3_variable("AWS_PROFILE");
    credentials->profile = arena_text(arena, str_from(profile ? profile : "default"), st);
    credentials->path = path ? arena_text(arena, str_from(path), st)
                             : arena_printf(arena, st, "%s/.aws/credentials", home ? home : "");
    return credentials->profile && credentials->path;
}

bool s3_credentials_init(struct s3_credentials *credentials, struct arena *arena,
                         struct status *st) {
    *credentials = (struct s3_credentials){0};
    pthread_mutex_init(&credentials->lock, NULL);
    const char *id = s3_variable("AWS_ACCESS_KEY_ID");
    const char *secret = s3_variable("AWS_SECRET_ACCESS_KEY");
    if (id && secret)
        return set_keys(&credentials->keys, str_from(id), str_from(secret),
                        str_from(s3_variable("AWS_SESSION_TOKEN")), st);
    if (id || secret)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
    if (!find_file(credentials, arena, st))
        return false;
    (void)stat(credentials->path, &credentials->seen); /* loading reports what is wrong */
    return load(credentials, st) ||
           status_wrap(st, "no credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, nor in "
                           "the credentials file");
}

void s3_credentials_release(struct s3_credentials *credentials) {
    pthread_mutex_destroy(&credentials->lock);
    explicit_bzero(&credentials->keys, sizeof credentials->keys);
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static void refresh(struct s3_credentials *credentials) {
    static struct log_limit limit;
    struct stat now;
    if (stat(credentials->path, &now) != 0 || is_same_file(&now, &credentials->seen))
        return;
    struct status st;
    if (load(credentials, &st))
        credentials->seen = now;
    else if (log_allowed(&limit))
        log_warn("keeping the earlier S3 credentials", LOG_TEXT("error", st.message));
}

void s3_credentials_current(struct s3_credentials *credentials, struct s3_keys *out) {
    pthread_mutex_lock(&credentials->lock);
    if (credentials->path)
        refresh(credentials);
    *out = credentials->keys;
    pthread_mutex_unlock(&credentials->lock);
}
