/* The XML and the JSON of object stores and of issuers of credentials. */
#include "pkg/bucket/cloud/document.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct status st = {0};
    struct str document = str_bytes(data, size);
    char code[8] = "", message[16] = "";
    struct cloud_field fields[] = {
        CLOUD_FIELD("Code", code),
        CLOUD_FIELD("error.errors.reason", code),
        CLOUD_PROSE("Message", message),
        CLOUD_PROSE("error.message", message),
        {0},
    };
    assert(cloud_json_read(document, cloud_keep_fields, fields, &st) ||
           st.code == STATUS_UNAVAILABLE);
    assert(cloud_xml_read(document, NULL, cloud_keep_fields, fields, &st) ||
           st.code == STATUS_UNAVAILABLE);
    assert(strlen(code) < sizeof code && strlen(message) < sizeof message);
    return 0;
}
