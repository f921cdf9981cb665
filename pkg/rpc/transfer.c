#include "pkg/rpc/transfer.h"

CURL *transfer_new(char error[CURL_ERROR_SIZE], const char *ca_file) {
    CURL *curl = curl_easy_init();
    bool failed = !curl || curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) ||
                  curl_easy_setopt(curl, CURLOPT_USERAGENT, "fornax") ||
                  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https") ||
                  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error);
    if (!failed && ca_file)
        failed = curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file) ||
                 curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    if (!failed)
        return curl;
    curl_easy_cleanup(curl);
    return NULL;
}

bool transfer_add_header(struct curl_slist **list, const char *line) {
    struct curl_slist *longer = curl_slist_append(*list, line);
    if (longer)
        *list = longer;
    return longer != NULL;
}

bool transfer_set_body(CURL *curl, const char *bytes, size_t len) {
    return !curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)len) &&
           !curl_easy_setopt(curl, CURLOPT_POSTFIELDS, len ? bytes : "");
}

bool transfer_lacks_memory(struct status *st) {
    return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "out of memory for an HTTP request");
}
