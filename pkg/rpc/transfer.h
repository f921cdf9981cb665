/* What client.c and fetch.c both tell libcurl. */
#ifndef RPC_TRANSFER_H
#define RPC_TRANSFER_H
#include <curl/curl.h>

#include "pkg/base/status.h"

/* A handle for http and https, or NULL without memory. It writes its failures to `error`, which
 * must outlast it. `ca_file` replaces the system's certificates, unless it is NULL. */
CURL *transfer_new(char error[CURL_ERROR_SIZE], const char *ca_file);

/* Copies the line. False without memory, and *list is then as it was. */
bool transfer_add_header(struct curl_slist **list, const char *line);

/* Makes the next request a POST. It borrows the bytes. False without memory. */
bool transfer_set_body(CURL *curl, const char *bytes, size_t len);

/* The status for any of those failures. Gives false. */
bool transfer_lacks_memory(struct status *st);
#endif
