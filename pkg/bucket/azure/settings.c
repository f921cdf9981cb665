/* Where a container is, and its key or SAS, from a connection string or the AZURE_ variables. */
#include "pkg/base/mem.h"
#include "pkg/bucket/azure/parts.h"
#include "pkg/codec/base64.h"

#define CONNECTION "AZURE_STORAGE_CONNECTION_STRING"
#define ENDPOINT "AZURE_STORAGE_SERVICE_ENDPOINT"

enum { MAX_ACCOUNT = 64 };

struct settings { /* any may be empty */
    struct str account, key, sas, endpoint, protocol, suffix;
};

static struct str *member_for(struct settings *settings, struct str name) {
    const struct {
        const char *name;
        struct str *member;
    } members[] = {
        {"AccountName", &settings->account},
        {"AccountKey", &settings->key},
        {"SharedAccessSignature", &settings->sas},
        {"BlobEndpoint", &settings->endpoint},
        {"DefaultEndpointsProtocol", &settings->protocol},
        {"EndpointSuffix", &settings->suffix},
    };
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (str_equal_ignoring_case(name, str_from(members[i].name)))
            return members[i].member;
    return NULL;
}

static bool read_connection_string(struct str rest, struct settings *settings, struct status *st) {
    for (struct str name, value; rest.len;) {
        str_cut(rest, ';', &value, &rest);
        str_cut(value, '=', &name, &value);
        struct str *member = member_for(settings, str_trim(name));
        if (member)
            *member = str_trim(value);
    }
    return settings->key.len || settings->sas.len ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       CONNECTION " has neither AccountKey nor SharedAccessSignature");
}

static bool check_account(const struct settings *settings, struct status *st) {
    bool is_needed = settings->key.len || !settings->endpoint.len;
    if (settings->account.len ? cloud_is_word(settings->account, MAX_ACCOUNT) : !is_needed)
        return true;
    return status_fail(st, STATUS_INVALID_ARGUMENT, "set %s to the name of the storage account",
                       cloud_variable(CONNECTION) ? "AccountName in " CONNECTION
                                                  : "AZURE_STORAGE_ACCOUNT");
}

static bool locate(struct cloud *cloud, const struct settings *settings, struct status *st) {
    struct str endpoint = settings->endpoint;
    if (!endpoint.len) {
        struct str protocol = settings->protocol.len ? settings->protocol : STR("https");
        struct str suffix = settings->suffix.len ? settings->suffix : STR("core.windows.net");
        endpoint =
            str_from(arena_printf(&cloud->arena, st, "%.*s://%.*s.blob.%.*s", STR_ARG(protocol),
                                  STR_ARG(settings->account), STR_ARG(suffix)));
    }
    const char *source = cloud_variable(CONNECTION) ? "the endpoint in " CONNECTION : ENDPOINT;
    if (!endpoint.len || !cloud_check_endpoint(source, &endpoint, st))
        return false;
    cloud->url = arena_printf(&cloud->arena, st, "%.*s/%s", (int)endpoint.len, endpoint.ptr,
                              cloud->place.name);
    return cloud->url != NULL;
}

static bool take_key(const struct settings *settings, struct cloud_credentials *credentials,
                     struct status *st) {
    struct cloud_secret *secret = &credentials->secret;
    struct buf bytes = {0};
    bool is_base64 = base64_decode(settings->key, &bytes, st);
    buf_release(&bytes);
    if (!is_base64 && st->code == STATUS_INVALID_ARGUMENT)
        status_set(st, STATUS_INVALID_ARGUMENT, "the key in %s is not base64", credentials->source);
    return is_base64 &&
           cloud_copy_secret(secret->id, sizeof secret->id, settings->account, "the account", st) &&
           cloud_copy_secret(secret->key, sizeof secret->key, settings->key, credentials->source,
                             st);
}

static bool take_sas(struct str sas, struct cloud_credentials *credentials, struct status *st) {
    struct cloud_secret *secret = &credentials->secret;
    (void)str_take_prefix(&sas, STR("?"));
    if (!str_contains(sas, STR("sig=")) || str_contains(sas, STR("?")) ||
        str_contains(sas, STR("#")))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the SAS in %s must be the query of a URL, such as sv=...&sig=...",
                           credentials->source);
    return cloud_copy_secret(secret->token, sizeof secret->token, sas, credentials->source, st);
}

static bool choose_credentials(struct azure *azure, const struct settings *settings,
                               struct status *st) {
    struct cloud_credentials *credentials = &azure->cloud.credentials;
    credentials->source = cloud_either(CONNECTION, settings->key.len ? "AZURE_STORAGE_KEY"
                                                                     : "AZURE_STORAGE_SAS_TOKEN");
    if (settings->key.len)
        return take_key(settings, credentials, st);
    azure->has_sas = settings->sas.len > 0;
    if (azure->has_sas)
        return take_sas(settings->sas, credentials, st);
    return azure_choose_identity(&azure->cloud) ||
           status_fail(
               st, STATUS_INVALID_ARGUMENT,
               "no credentials: set AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN or " CONNECTION
               "; for workload identity AZURE_FEDERATED_TOKEN_FILE, which AKS sets for a "
               "pod with the label azure.workload.identity/use; or for a managed identity "
               "give --cloud-metadata");
}

bool azure_configure(struct cloud *cloud, struct status *st) {
    struct settings settings = {.endpoint = cloud_value(ENDPOINT)};
    if (!cloud_variable(CONNECTION)) {
        settings.account = cloud_value("AZURE_STORAGE_ACCOUNT");
        settings.key = cloud_value("AZURE_STORAGE_KEY");
        settings.sas = cloud_value("AZURE_STORAGE_SAS_TOKEN");
    } else if (!read_connection_string(cloud_value(CONNECTION), &settings, st)) {
        return false;
    }
    return check_account(&settings, st) && locate(cloud, &settings, st) &&
           choose_credentials((struct azure *)cloud, &settings, st);
}
