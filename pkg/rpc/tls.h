/* The server's certificate and key, for both ports. Any thread. */
#ifndef RPC_TLS_H
#define RPC_TLS_H
#include <openssl/types.h>

#include "pkg/base/status.h"

struct tls;

/* Reads two PEM files, and checks that they belong together. It borrows the paths. */
struct tls *tls_open(const char *cert_path, const char *key_path, struct status *st);
void tls_close(struct tls *tls); /* accepts NULL */

/* Reads the files again, for connections from now on. A pair that has turned bad is logged, and the
 * old one stays. Only one thread may do this. */
void tls_refresh(struct tls *tls);

/* The server's side of a connection on `fd`, which stays the caller's; NULL without memory. */
SSL *tls_accept(struct tls *tls, int fd);
#endif
