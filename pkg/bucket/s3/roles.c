/* The keys of a role: for a web identity, from a container's agent, or from EC2's metadata. */
#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

#include "pkg/base/mem.h"
#include "pkg/bucket/cloud/document.h"
#include "pkg/bucket/cloud/issuer.h"
#include "pkg/bucket/s3/parts.h"
#include "pkg/codec/when.h"

#define TOKEN_FILE "AWS_WEB_IDENTITY_TOKEN_FILE"
#define RELATIVE_URI "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"
#define FULL_URI "AWS_CONTAINER_CREDENTIALS_FULL_URI"
#define AGENT_TOKEN "AWS_CONTAINER_AUTHORIZATION_TOKEN"
#define EC2_ROLES "/latest/meta-data/iam/security-credentials/"

/* STS writes XML with this root, and the others JSON. */
static bool read_keys(struct str reply, const char *root, struct cloud_grant *grant,
                      struct status *st) {
    struct cloud_secret *secret = &grant->secret;
    char expiration[64] = "";
    struct cloud_field fields[] = {
        CLOUD_FIELD("AccessKeyId", secret->id),
        CLOUD_FIELD("SecretAccessKey", secret->key),
        CLOUD_FIELD(root ? "SessionToken" : "Token", secret->token),
        CLOUD_FIELD("Expiration", expiration),
        {0},
    };
    if (!(root ? cloud_xml_read(reply, root, cloud_keep_fields, fields, st)
               : cloud_json_read(reply, cloud_keep_fields, fields, st)))
        return false;
    if (!secret->id[0] || !secret->key[0])
        return status_fail(st, STATUS_UNAVAILABLE, "it has no usable keys");
    int64_t now = clock_unix(), end;
    if (when_parse(str_from(expiration), now, &end, st))
        grant->lifetime = when_add(end, -now);
    return cloud_check_secret(str_from(secret->id), "its key ID", st) &&
           cloud_check_secret(str_from(secret->token), "its token", st);
}

static bool ask_for_keys(const struct s3 *s3, const struct cloud_question *question,
                         const char *root, struct cloud_grant *grant, struct status *st) {
    struct buf reply = {0};
    bool ok = cloud_ask(&s3->cloud, question, &reply, st) &&
              (read_keys(buf_view(&reply), root, grant, st) ||
               status_wrap(st, "the reply of %s", question->issuer));
    buf_release(&reply);
    return ok;
}

static bool assume_role(const struct s3 *s3, struct str token, struct cloud_grant *grant,
                        struct status *st) {
    struct str role = cloud_value("AWS_ROLE_ARN"), session = cloud_value("AWS_ROLE_SESSION_NAME");
    if (!role.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "set AWS_ROLE_ARN too");
    const struct cloud_parameter form[] = {
        {"Action", STR("AssumeRoleWithWebIdentity")},
        {"Version", STR("2011-06-15")},
        {"RoleArn", role},
        {"RoleSessionName", session.len ? session : STR("fornax")},
        {"WebIdentityToken", token},
        {0},
    };
    struct cloud_question question = {"STS", "POST", .path = STR("/"), .parameters = form,
                                      .secret = token};
    char usual[128];
    (void)snprintf(usual, sizeof usual, "https://sts.%s.%s", s3->region, s3_domain(s3));
    return cloud_endpoint(cloud_either("AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"), usual,
                          &question.endpoint, st) &&
           ask_for_keys(s3, &question, "AssumeRoleWithWebIdentityResponse", grant, st);
}

static bool fetch_for_web_identity(void *s3, struct cloud_grant *grant, struct status *st) {
    struct buf token = {0};
    bool ok = cloud_read_file(TOKEN_FILE, &token, st) &&
              assume_role(s3, str_trim(buf_view(&token)), grant, st);
    buf_release(&token);
    return ok;
}

static bool is_agent_host(const char *host) {
    static const char *const hosts[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                        "[fd00:ec2::23]"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        if (strcasecmp(host, hosts[i]) == 0)
            return true;
    struct in_addr address;
    return inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127;
}

bool s3_is_container_agent(const char *url) {
    if (str_has_prefix(str_from(url), STR("https://")))
        return true;
    CURLU *parsed = curl_url();
    char *host = NULL;
    bool ok = parsed && str_has_prefix(str_from(url), STR("http://")) &&
              curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
              curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK && is_agent_host(host);
    curl_free(host);
    curl_url_cleanup(parsed);
    return ok;
}

static bool locate_agent(struct cloud_question *question, struct status *st) {
    question->path = cloud_value(RELATIVE_URI);
    question->is_local = true;
    if (str_has_prefix(question->path, STR("/")))
        return cloud_endpoint("AWS_CONTAINER_SERVICE_ENDPOINT", "http://169.254.170.2",
                              &question->endpoint, st);
    if (cloud_variable(RELATIVE_URI))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "it must begin with a slash");
    question->endpoint = cloud_value(FULL_URI);
    question->is_local = str_has_prefix(question->endpoint, STR("http://"));
    return s3_is_container_agent(cloud_variable(FULL_URI)) ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "it must be https://, or http:// to loopback or to the agent of ECS or EKS");
}

static bool fetch_from_agent(void *s3, struct cloud_grant *grant, struct status *st) {
    struct cloud_question question = {"the container's agent", "GET", .header = "authorization"};
    struct buf token = {0};
    bool has_file = cloud_variable(AGENT_TOKEN "_FILE");
    bool ok = locate_agent(&question, st) &&
              (!has_file || cloud_read_file(AGENT_TOKEN "_FILE", &token, st));
    question.secret = has_file ? str_trim(buf_view(&token)) : cloud_value(AGENT_TOKEN);
    question.header_value = question.secret;
    ok = ok && ask_for_keys(s3, &question, NULL, grant, st);
    buf_release(&token);
    return ok;
}

/* Within a session, one request names the role and the next gives its keys. */
static bool ask_instance(const struct s3 *s3, struct cloud_question question, struct str session,
                         struct cloud_grant *grant, struct status *st) {
    question.method = "GET";
    question.path = STR(EC2_ROLES);
    question.header = "x-aws-ec2-metadata-token";
    question.header_value = question.secret = session;
    struct buf role = {0}, path = {0};
    bool ok = cloud_ask(&s3->cloud, &question, &role, st) ||
              status_wrap(st, "asking for the instance's role");
    struct str name = str_trim(buf_view(&role));
    buf_text(&path, EC2_ROLES);
    buf_str(&path, name);
    question.path = buf_view(&path);
    ok = ok && buf_ok(&path, st) && cloud_check_secret(name, "the name of the role", st) &&
         ask_for_keys(s3, &question, NULL, grant, st);
    buf_release(&role);
    buf_release(&path);
    return ok;
}

static bool fetch_from_instance(void *arg, struct cloud_grant *grant, struct status *st) {
    const struct s3 *s3 = arg;
    struct cloud_question question = {
        "EC2's metadata service",         "PUT",
        .path = STR("/latest/api/token"), .header = "x-aws-ec2-metadata-token-ttl-seconds",
        .header_value = STR("300"),       .is_local = true};
    struct buf session = {0};
    bool ok = cloud_endpoint("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://169.254.169.254",
                             &question.endpoint, st) &&
              cloud_ask(&s3->cloud, &question, &session, st) &&
              ask_instance(s3, question, str_trim(buf_view(&session)), grant, st);
    buf_release(&session);
    return ok;
}

bool s3_choose_role(struct s3 *s3) {
    struct cloud_credentials *credentials = &s3->cloud.credentials;
    const char *agent = cloud_either(RELATIVE_URI, FULL_URI);
    if (cloud_variable(TOKEN_FILE)) {
        credentials->source = "AWS_ROLE_ARN and " TOKEN_FILE;
        credentials->fetch = fetch_for_web_identity;
    } else if (cloud_variable(agent)) {
        credentials->source = agent;
        credentials->fetch = fetch_from_agent;
    } else if (s3->cloud.may_ask_metadata &&
               !str_equal_ignoring_case(cloud_value("AWS_EC2_METADATA_DISABLED"), STR("true"))) {
        credentials->source = "--cloud-metadata";
        credentials->fetch = fetch_from_instance;
    }
    return credentials->fetch != NULL;
}
