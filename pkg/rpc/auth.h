/* Credentials, as --auth-file holds them: one a line, with # for comments.
 *
 *     NAME  SCOPE[,SCOPE]  TENANT[,TENANT] or *  sha256:DIGEST
 *
 * A client sends the secret as a bearer token, or as the password of NAME in basic authentication.
 * Secrets are long and random, so a fast hash is enough to guard them. */
#ifndef RPC_AUTH_H
#define RPC_AUTH_H
#include "pkg/base/arena.h"
#include "pkg/base/buf.h"

/* `read` implies `metrics`, and `admin` all the others. */
enum auth_scope { AUTH_READ = 1, AUTH_WRITE = 2, AUTH_ADMIN = 4, AUTH_METRICS = 8 };

enum { AUTH_SECRET_SIZE = 48, AUTH_MIN_SECRET = 16 };

/* A new secret, as text with a NUL after it. */
void auth_make_secret(char secret[AUTH_SECRET_SIZE]);

/* Appends a line for the file. `scopes` and `tenants` are written as above, and are checked. */
bool auth_make_entry(const char *name, const char *scopes, const char *tenants, const char *secret,
                     struct buf *line, struct status *st);

/* Of a list of tenants, as above. */
bool auth_check_tenants(struct str list, struct status *st);

/* What a credential allows. */
struct auth_grant {
    struct str name;
    unsigned scopes;
    struct str tenants; /* as in the file */
};

/* Whether it is that of --anonymous-push. Without --auth-file, a grant has no scopes. */
static inline bool auth_is_anonymous(const struct auth_grant *grant) {
    return grant->scopes && !grant->name.len;
}

bool auth_allows_tenant(const struct auth_grant *grant, struct str tenant);

struct auth; /* any thread */

struct auth *auth_open(const char *path, struct status *st);
void auth_close(struct auth *auth); /* accepts NULL */

/* Reads the file again. A file that has turned bad is logged, and the old credentials stay. Only
 * one thread may do this. */
void auth_refresh(struct auth *auth);

/* Checks the value of an Authorization header. The grant is copied into `arena`. */
bool auth_verify(struct auth *auth, struct str authorization, struct arena *arena,
                 struct auth_grant *out, struct status *st);
#endif
