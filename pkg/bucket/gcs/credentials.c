/* Access tokens for GCS: for a service account's key, a user's login, or from the metadata server.
 */
#include <unistd.h>

#include "pkg/bucket/cloud/document.h"
#include "pkg/bucket/cloud/issuer.h"
#include "pkg/bucket/gcs/parts.h"
#include "pkg/sys/file.h"

#define KEY_TEXT "GOOGLE_CREDENTIALS"
#define KEY_FILE "GOOGLE_APPLICATION_CREDENTIALS"

static bool parse_key(struct str text, struct gcs_key *key, struct status *st) {
#define FIELD(name) CLOUD_FIELD(#name, key->name)
    if (cloud_json_find(text, st, FIELD(type), FIELD(token_uri), FIELD(client_email),
                        FIELD(private_key_id), FIELD(private_key), FIELD(client_id),
                        FIELD(client_secret), FIELD(refresh_token)))
        return true;
#undef FIELD
    if (st->code != STATUS_RESOURCE_EXHAUSTED)
        st->code = STATUS_INVALID_ARGUMENT;
    return status_wrap(st, "it is not a key in JSON and UTF-8");
}

static bool read_key(const struct gcs *gcs, struct gcs_key *key, struct status *st) {
    if (cloud_variable(KEY_TEXT))
        return parse_key(cloud_value(KEY_TEXT), key, st);
    struct buf text = {0};
    bool ok = (gcs->login_path ? file_read(gcs->login_path, &text, st)
                               : cloud_read_file(KEY_FILE, &text, st)) &&
              parse_key(buf_view(&text), key, st);
    buf_release(&text);
    return ok;
}

static bool ask_as_service_account(const struct gcs *gcs, const struct gcs_key *key,
                                   struct cloud_question question, struct cloud_grant *grant,
                                   struct status *st) {
    if (!key->client_email[0] || !key->private_key[0])
        return status_fail(st, STATUS_INVALID_ARGUMENT, "it lacks client_email or private_key");
    struct buf assertion = {0};
    bool ok = gcs_write_assertion(key, question.endpoint, &assertion, st);
    const struct cloud_parameter form[] = {
        {"grant_type", STR("urn:ietf:params:oauth:grant-type:jwt-bearer")},
        {"assertion", buf_view(&assertion)},
        {0},
    };
    question.parameters = form;
    question.secret = buf_view(&assertion);
    ok = ok && cloud_ask_for_token(&gcs->cloud, &question, grant, st);
    buf_release(&assertion);
    return ok;
}

static bool ask_as_user(const struct gcs *gcs, const struct gcs_key *key,
                        struct cloud_question question, struct cloud_grant *grant,
                        struct status *st) {
    const struct cloud_parameter form[] = {
        {"grant_type", STR("refresh_token")},
        {"client_id", str_from(key->client_id)},
        {"client_secret", str_from(key->client_secret)},
        {"refresh_token", str_from(key->refresh_token)},
        {0},
    };
    question.parameters = form;
    question.secret = str_from(key->refresh_token);
    return cloud_ask_for_token(&gcs->cloud, &question, grant, st);
}

static bool exchange(const struct gcs *gcs, struct gcs_key *key, struct cloud_grant *grant,
                     struct status *st) {
    struct cloud_question question = {
        "Google's token service", "POST",
        .endpoint =
            str_from(key->token_uri[0] ? key->token_uri : "https://oauth2.googleapis.com/token")};
    if (!cloud_check_endpoint("its token_uri", &question.endpoint, st))
        return false;
    if (strcmp(key->type, "service_account") == 0)
        return ask_as_service_account(gcs, key, question, grant, st);
    if (strcmp(key->type, "authorized_user") == 0)
        return ask_as_user(gcs, key, question, grant, st);
    cloud_make_printable(key->type);
    return status_fail(st, STATUS_INVALID_ARGUMENT,
                       "its type must be service_account or authorized_user, not \"%s\"",
                       key->type);
}

static bool fetch_for_key(void *gcs, struct cloud_grant *grant, struct status *st) {
    struct gcs_key key = {0};
    bool ok = read_key(gcs, &key, st) && exchange(gcs, &key, grant, st);
    explicit_bzero(&key, sizeof key);
    return ok;
}

static bool fetch_from_metadata(void *cloud, struct cloud_grant *grant, struct status *st) {
    struct cloud_question question = {
        "Google's metadata server",
        "GET",
        .path = STR("/computeMetadata/v1/instance/service-accounts/default/token"),
        .header = "metadata-flavor",
        .header_value = STR("Google"),
        .is_local = true};
    struct arena arena = {0};
    bool ok = cloud_host("GCE_METADATA_HOST", "metadata.google.internal", &arena,
                         &question.endpoint, st) &&
              cloud_ask_for_token(cloud, &question, grant, st);
    arena_release(&arena);
    return ok;
}

bool gcs_choose_credentials(struct gcs *gcs, struct status *st) {
    struct cloud_credentials *credentials = &gcs->cloud.credentials;
    credentials->source = cloud_either(KEY_TEXT, KEY_FILE);
    credentials->fetch = fetch_for_key;
    if (!cloud_variable(KEY_TEXT) && str_has_prefix(cloud_value(KEY_FILE), STR("{")))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           KEY_FILE " takes the path of a key; its text goes in " KEY_TEXT);
    if (cloud_variable(credentials->source))
        return true;
    const char *home = cloud_variable("HOME");
    credentials->source = gcs->login_path =
        arena_printf(&gcs->cloud.arena, st,
                     "%s/.config/gcloud/application_default_credentials.json", home ? home : "");
    if (!gcs->login_path || access(gcs->login_path, F_OK) == 0)
        return gcs->login_path != NULL;
    if (!gcs->cloud.may_ask_metadata)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "no credentials: set " KEY_FILE
                           " to the file of a service account's key "
                           "or " KEY_TEXT " to its text, or on GKE or Compute Engine give "
                           "--cloud-metadata");
    credentials->source = "--cloud-metadata";
    credentials->fetch = fetch_from_metadata;
    return true;
}
