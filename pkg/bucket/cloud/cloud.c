#include "pkg/bucket/cloud/cloud.h"

#include "pkg/bucket/cloud/document.h"

bool cloud_send(struct cloud *cloud, struct cloud_request *request, struct status *st) {
    return cloud_client_send(&cloud->client, request, 1, st);
}

bool cloud_read_xml_refusal(const struct cloud_reply *reply, const struct cloud_code *codes,
                            struct cloud_refusal *refusal, struct status *st) {
    if (!cloud_xml_find(reply->body, "Error", st, CLOUD_FIELD("Code", refusal->code),
                        CLOUD_PROSE("Message", refusal->message)) &&
        st->code == STATUS_RESOURCE_EXHAUSTED)
        return false;
    for (; codes->code; codes++)
        if (strcmp(refusal->code, codes->code) == 0)
            refusal->cause = codes->cause;
    return true;
}
