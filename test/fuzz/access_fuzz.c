/* What decides who gets in: the text is an Authorization header, a list of tenants, and a file of
 * credentials. */
#include <ctype.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pkg/codec/base64.h"
#include "pkg/rpc/auth.h"
#include "pkg/rpc/tenant.h"
#include "test/fuzz/fuzz.h"

#define SECRET "0123456789abcdef"

static struct auth *open_credentials(struct str text, struct status *st) {
    char path[32];
    int fd = memfd_create("credentials", MFD_CLOEXEC);
    ssize_t written = write(fd, text.ptr, text.len);
    assert(written == (ssize_t)text.len);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct auth *auth = auth_open(path, st);
    (void)close(fd);
    return auth;
}

static struct auth *known_credentials(void) {
    static struct auth *auth;
    struct buf line = {0};
    struct status st = {0};
    if (!auth && auth_make_entry("me", "read", "a,b", SECRET, &line, &st))
        auth = open_credentials(buf_view(&line), &st);
    buf_release(&line);
    assert(auth);
    return auth;
}

/* Only the secret lets anyone in: as it is, or in the last word's base64. */
static void check_header(struct str text, struct arena *arena) {
    struct auth_grant grant;
    struct status st = {0};
    if (!auth_verify(known_credentials(), text, arena, &grant, &st)) {
        assert(st.code == STATUS_UNAUTHENTICATED && !strstr(st.message, SECRET));
        return;
    }
    struct str word = str_trim(text);
    struct buf decoded = {0};
    while (word.len && isalpha((unsigned char)word.ptr[0])) /* the scheme */
        word = str_slice(word, 1, word.len);
    word = str_trim(word);
    assert(str_is(word, SECRET) ||
           (base64_decode(word, &decoded, &st) && str_is(buf_view(&decoded), "me:" SECRET)));
    buf_release(&decoded);
}

static void check_tenants(struct str text, struct arena *arena) {
    const struct auth_grant grant = {.tenants = STR("a,b")};
    const struct str *ids;
    size_t count;
    struct status st = {0};
    if (!tenant_read_list(text, arena, &ids, &count, &st)) {
        fuzz_check_refusal(&st);
        return;
    }
    assert(count && count <= TENANT_MAX_COUNT);
    for (size_t i = 0; i < count; i++) {
        assert(tenant_check(ids[i], &st) && (!i || str_compare(ids[i - 1], ids[i]) < 0));
        assert(auth_allows_tenant(&grant, ids[i]) == (str_is(ids[i], "a") || str_is(ids[i], "b")));
    }
}

static void check_file(struct str text, struct arena *arena) {
    struct status st = {0};
    struct auth_grant grant;
    struct auth *auth = open_credentials(text, &st);
    if (!auth)
        fuzz_check_refusal(&st);
    else if (auth_verify(auth, STR("Bearer " SECRET), arena, &grant, &st))
        assert(grant.scopes && grant.name.len && str_contains(text, grant.tenants));
    auth_close(auth);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str text = str_bytes(data, size);
    struct arena arena = {0};
    check_header(text, &arena);
    check_tenants(text, &arena);
    check_file(text, &arena);
    arena_release(&arena);
    return 0;
}
