#include "pkg/bucket/cloud/issuer.h"

#include "pkg/bucket/cloud/document.h"
#include "pkg/codec/when.h"

#define TIMEOUT (5 * CLOCK_SECOND)

enum { TELLING_RUN = 8, MAX_HEADER = 16 << 10 };
enum { UPDATING = 410 }; /* Azure's metadata service answers so while it is updated */

struct inquiry {
    const struct cloud_question *question;
    struct buf parameters;
};

static void compose(void *arg, struct cloud_request *request, struct cloud_head *head) {
    const struct inquiry *inquiry = arg;
    const struct cloud_question *question = inquiry->question;
    buf_str(&head->url, question->endpoint);
    buf_str(&head->url, question->path);
    if (inquiry->parameters.len && !request->body.len) {
        buf_byte(&head->url, '?');
        buf_str(&head->url, buf_view(&inquiry->parameters));
    }
    if (question->header_value.len)
        cloud_head_add(head, "%s: %.*s", question->header, (int)question->header_value.len,
                       question->header_value.ptr);
}

/* Replaces by asterisks every run of TELLING_RUN bytes of the text that is also in the secret. */
static void strike_out(char *text, struct str secret) {
    size_t len = strlen(text), struck_until = 0;
    size_t run = secret.len < TELLING_RUN ? secret.len : TELLING_RUN;
    for (size_t i = 0; i < len; i++) {
        if (i + run <= len && str_contains(secret, str_bytes(text + i, run)))
            struck_until = i + run;
        if (i < struck_until)
            text[i] = '*';
    }
}

/* STS writes XML, and the others JSON in several forms. */
static bool read_refusal(void *arg, const struct cloud_request *request,
                         const struct cloud_reply *reply, struct cloud_refusal *refusal,
                         struct status *st) {
    const struct inquiry *inquiry = arg;
    (void)request;
    struct cloud_field fields[] = {
        CLOUD_FIELD("Code", refusal->code),
        CLOUD_FIELD("code", refusal->code),
        CLOUD_FIELD("error", refusal->code),
        CLOUD_PROSE("Message", refusal->message),
        CLOUD_PROSE("message", refusal->message),
        CLOUD_PROSE("error_description", refusal->message),
        {0},
    };
    bool is_read = str_has_prefix(str_trim(reply->body), STR("<"))
                       ? cloud_xml_read(reply->body, NULL, cloud_keep_fields, fields, st)
                       : cloud_json_read(reply->body, cloud_keep_fields, fields, st);
    if (reply->status == UPDATING || strcmp(refusal->code, "Throttling") == 0 ||
        strcmp(refusal->code, "IDPCommunicationError") == 0)
        refusal->cause = CLOUD_PASSING;
    strike_out(refusal->code, inquiry->question->secret);
    strike_out(refusal->message, inquiry->question->secret);
    return is_read || st->code != STATUS_RESOURCE_EXHAUSTED;
}

static enum cloud_outcome judge_reply(void *arg, const struct cloud_reply *reply,
                                      struct status *st) {
    const struct inquiry *inquiry = arg;
    if (reply->body.len)
        return CLOUD_DONE;
    status_set(st, STATUS_UNAVAILABLE, "%s sent an empty reply", inquiry->question->issuer);
    return CLOUD_RETRY;
}

static bool check_header(const struct cloud_question *question, struct status *st) {
    struct str value = question->header_value;
    bool ok = value.len < MAX_HEADER;
    for (size_t i = 0; ok && i < value.len; i++)
        ok = value.ptr[i] >= ' ' && value.ptr[i] <= '~';
    return ok || status_fail(st, STATUS_INVALID_ARGUMENT,
                             "the token for %s is not one line of ASCII, of at most 16 KiB",
                             question->issuer);
}

bool cloud_ask(const struct cloud *cloud, const struct cloud_question *question, struct buf *reply,
               struct status *st) {
    struct inquiry inquiry = {.question = question};
    for (const struct cloud_parameter *at = question->parameters; at && at->name; at++)
        cloud_add_parameter(&inquiry.parameters, at->name, at->value);
    struct cloud_client client = {.server = {.name = question->issuer,
                                             .ca_bundle = cloud->client.server.ca_bundle,
                                             .timeout = TIMEOUT,
                                             .is_direct = question->is_local,
                                             .changes_nothing = true,
                                             .compose = compose,
                                             .read_refusal = read_refusal,
                                             .arg = &inquiry}};
    struct cloud_request request = {.method = question->method,
                                    .content_type = "application/x-www-form-urlencoded",
                                    .out = reply,
                                    .judge = judge_reply,
                                    .judge_arg = &inquiry};
    if (cloud_request_is(&request, "POST"))
        request.body = buf_view(&inquiry.parameters);
    bool ok = cloud_client_init(&client, st) && buf_ok(&inquiry.parameters, st) &&
              check_header(question, st) && cloud_client_send(&client, &request, 1, st);
    cloud_client_release(&client);
    buf_release(&inquiry.parameters);
    return ok;
}

static bool read_token(struct str reply, struct cloud_grant *grant, struct status *st) {
    char seconds[24] = "", end[24] = "";
    int64_t count;
    if (!cloud_json_find(reply, st, CLOUD_FIELD("access_token", grant->secret.token),
                         CLOUD_FIELD("expires_in", seconds), CLOUD_FIELD("expires_on", end)))
        return false;
    if (!grant->secret.token[0])
        return status_fail(st, STATUS_UNAVAILABLE, "it has no usable access_token");
    /* Azure's metadata service may give a token that it has kept, and counts from its issue. */
    if (str_to_i64(str_from(end), &count))
        grant->lifetime = when_add(when_scale(count, CLOCK_SECOND), -clock_unix());
    else if (str_to_i64(str_from(seconds), &count))
        grant->lifetime = when_scale(count, CLOCK_SECOND);
    return cloud_check_secret(str_from(grant->secret.token), "its access_token", st);
}

bool cloud_ask_for_token(const struct cloud *cloud, const struct cloud_question *question,
                         struct cloud_grant *grant, struct status *st) {
    struct buf reply = {0};
    bool ok = cloud_ask(cloud, question, &reply, st) &&
              (read_token(buf_view(&reply), grant, st) ||
               status_wrap(st, "the reply of %s", question->issuer));
    buf_release(&reply);
    return ok;
}
