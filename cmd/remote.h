/* The server that a command talks to: fornax or Pyroscope. */
#ifndef CMD_REMOTE_H
#define CMD_REMOTE_H
#include "pkg/rpc/client.h"
#include "pkg/sys/flags.h"

/* Both servers say here what they are. */
#define REMOTE_BUILD_INFO "/api/v1/status/buildinfo"

struct remote_settings {
    struct client_options client;
    struct flag_list headers;
};

extern const struct flag remote_flags[];
extern const struct flag remote_access_flags[]; /* of those, the credentials, headers and TLS */

/* As COMMAND_FLAGS. */
#define REMOTE_FLAGS(member) \
    { \
        "Server (also FORNAX_URL, FORNAX_TOKEN and so on)", remote_flags, \
            offsetof(struct settings, member), true \
    }

/* For a command's `check`. */
bool remote_check(const struct remote_settings *settings, struct status *st);

struct remote { /* {0} is closed */
    struct client *client;
    bool is_fornax; /* otherwise only what Pyroscope offers may be asked */
};

/* Close it after a failure too. */
bool remote_open(struct remote *remote, const struct remote_settings *settings, struct status *st);
void remote_close(struct remote *remote);
#endif
