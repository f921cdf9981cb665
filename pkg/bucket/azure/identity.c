/* Tokens from Entra ID: for a federated token or a client's secret, or from the metadata service.
 */
#include <stdio.h>

#include "pkg/bucket/azure/parts.h"
#include "pkg/bucket/cloud/issuer.h"

#define TOKEN_FILE "AZURE_FEDERATED_TOKEN_FILE"
#define SECRET "AZURE_CLIENT_SECRET"
#define IDS "AZURE_TENANT_ID, AZURE_CLIENT_ID and "
#define RESOURCE "https://storage.azure.com/"

enum { MAX_TENANT = 120 };

/* Either `assertion` or `secret` is empty. */
static bool ask_entra(const struct cloud *cloud, struct str assertion, struct str secret,
                      struct cloud_grant *grant, struct status *st) {
    struct str tenant = cloud_value("AZURE_TENANT_ID"), client = cloud_value("AZURE_CLIENT_ID");
    if (!cloud_is_word(tenant, MAX_TENANT) || !client.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "set AZURE_TENANT_ID and AZURE_CLIENT_ID to the IDs of the identity");
    const struct cloud_parameter form[] = {
        {"grant_type", STR("client_credentials")},
        {"scope", STR(RESOURCE ".default")},
        {"client_id", client},
        {"client_secret", secret},
        {"client_assertion_type",
         secret.len ? STR("") : STR("urn:ietf:params:oauth:client-assertion-type:jwt-bearer")},
        {"client_assertion", assertion},
        {0},
    };
    char path[2 * MAX_TENANT];
    (void)snprintf(path, sizeof path, "/%.*s/oauth2/v2.0/token", STR_ARG(tenant));
    struct cloud_question question = {"Entra ID", "POST", .path = str_from(path),
                                      .parameters = form,
                                      .secret = secret.len ? secret : assertion};
    return cloud_endpoint("AZURE_AUTHORITY_HOST", "https://login.microsoftonline.com",
                          &question.endpoint, st) &&
           cloud_ask_for_token(cloud, &question, grant, st);
}

static bool fetch_for_workload(void *cloud, struct cloud_grant *grant, struct status *st) {
    struct buf token = {0};
    bool ok = cloud_read_file(TOKEN_FILE, &token, st) &&
              ask_entra(cloud, str_trim(buf_view(&token)), STR(""), grant, st);
    buf_release(&token);
    return ok;
}

static bool fetch_for_secret(void *cloud, struct cloud_grant *grant, struct status *st) {
    return ask_entra(cloud, STR(""), cloud_value(SECRET), grant, st);
}

static bool fetch_from_metadata(void *cloud, struct cloud_grant *grant, struct status *st) {
    const struct cloud_parameter query[] = {
        {"api-version", STR("2018-02-01")},
        {"client_id", cloud_value("AZURE_CLIENT_ID")},
        {"resource", STR(RESOURCE)},
        {0},
    };
    struct cloud_question question = {"Azure's metadata service",
                                      "GET",
                                      .path = STR("/metadata/identity/oauth2/token"),
                                      .parameters = query,
                                      .header = "metadata",
                                      .header_value = STR("true"),
                                      .is_local = true};
    return cloud_endpoint("AZURE_POD_IDENTITY_AUTHORITY_HOST", "http://169.254.169.254",
                          &question.endpoint, st) &&
           cloud_ask_for_token(cloud, &question, grant, st);
}

bool azure_choose_identity(struct cloud *cloud) {
    struct cloud_credentials *credentials = &cloud->credentials;
    if (cloud_variable(TOKEN_FILE)) {
        credentials->source = IDS TOKEN_FILE;
        credentials->fetch = fetch_for_workload;
    } else if (cloud_variable(SECRET)) {
        credentials->source = IDS SECRET;
        credentials->fetch = fetch_for_secret;
    } else if (cloud->may_ask_metadata) {
        credentials->source = "--cloud-metadata";
        credentials->fetch = fetch_from_metadata;
    }
    return credentials->fetch != NULL;
}
