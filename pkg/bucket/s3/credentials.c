/* Which credentials S3 is given, and those that are keys: from the environment or from a file. */
#include "pkg/bucket/s3/parts.h"
#include "pkg/sys/file.h"
#include "pkg/sys/log.h"

#define KEYS "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"

static bool set_keys(struct cloud_secret *keys, struct str id, struct str secret, struct str token,
                     struct status *st) {
    return cloud_copy_secret(keys->id, sizeof keys->id, id, "the access key ID", st) &&
           cloud_copy_secret(keys->key, sizeof keys->key, secret, "the secret access key", st) &&
           cloud_copy_secret(keys->token, sizeof keys->token, token, "the session token", st);
}

static bool parse_profile(struct str rest, const char *profile, struct cloud_secret *keys,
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

static bool load(const struct s3 *s3, struct cloud_secret *out, struct status *st) {
    struct buf text = {0};
    struct cloud_secret keys;
    bool ok = file_read(s3->file.path, &text, st);
    if (ok && !parse_profile(buf_view(&text), s3->file.profile, &keys, st))
        ok = status_wrap(st, "%s", s3->file.path);
    buf_release(&text);
    if (ok)
        *out = keys;
    else if (st->code != STATUS_RESOURCE_EXHAUSTED)
        st->code = STATUS_INVALID_ARGUMENT;
    return ok;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* While the file is unusable, the last keys stay. */
static void follow_file(void *arg, struct cloud_secret *keys) {
    static struct log_limit limit;
    struct s3 *s3 = arg;
    struct stat now;
    if (stat(s3->file.path, &now) != 0 || is_same_file(&now, &s3->file.seen))
        return;
    struct status st;
    if (load(s3, keys, &st))
        s3->file.seen = now;
    else if (log_allowed(&limit))
        log_warn("keeping the earlier S3 credentials", LOG_TEXT("error", st.message));
}

static bool choose_file_or_role(struct s3 *s3, struct status *st) {
    struct cloud_credentials *credentials = &s3->cloud.credentials;
    const char *path = cloud_variable("AWS_SHARED_CREDENTIALS_FILE"),
               *home = cloud_variable("HOME");
    const char *profile = cloud_variable("AWS_PROFILE");
    s3->file.profile = profile ? profile : "default";
    s3->file.path =
        path ? path : arena_printf(&s3->cloud.arena, st, "%s/.aws/credentials", home ? home : "");
    if (!s3->file.path)
        return false;
    (void)stat(s3->file.path, &s3->file.seen); /* loading reports what is wrong */
    if (load(s3, &credentials->secret, st)) {
        credentials->source = s3->file.path;
        credentials->follow = follow_file;
        return true;
    }
    /* One who names a file or a profile must not end up with another identity. */
    if (path || profile || st->code == STATUS_RESOURCE_EXHAUSTED)
        return status_wrap(st, "no credentials in " KEYS ", nor in the credentials file");
    return s3_choose_role(s3) ||
           status_wrap(st,
                       "no credentials: set " KEYS ", or AWS_ROLE_ARN and "
                       "AWS_WEB_IDENTITY_TOKEN_FILE, or on EC2 give --cloud-metadata; there are "
                       "none in the credentials file");
}

bool s3_choose_credentials(struct s3 *s3, struct status *st) {
    struct cloud_credentials *credentials = &s3->cloud.credentials;
    const char *id = cloud_variable("AWS_ACCESS_KEY_ID");
    const char *secret = cloud_variable("AWS_SECRET_ACCESS_KEY");
    if (!id && !secret)
        return choose_file_or_role(s3, st);
    if (!id || !secret)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "set both " KEYS ", or neither");
    struct str token = cloud_value("AWS_SESSION_TOKEN");
    credentials->source =
        token.len ? "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN" : KEYS;
    return set_keys(&credentials->secret, str_from(id), str_from(secret), token, st);
}
