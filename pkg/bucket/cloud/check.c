/* Conditional writes are all that keeps two processes from overwriting each other, and some stores
 * accept the headers and ignore them. So each start tries them, on an object of its own. */
#include "pkg/bucket/cloud/check.h"

#include "pkg/base/hash.h"

struct check {
    struct bucket *bucket;
    const struct cloud_kind *kind;
    char key[sizeof CLOUD_CHECKS + 32];
};

static struct check check_new(struct cloud *cloud) {
    struct check check = {&cloud->bucket, cloud->kind, CLOUD_CHECKS};
    uint8_t id[16];
    hash_random(id, sizeof id);
    str_hex(id, sizeof id, check.key + strlen(CLOUD_CHECKS));
    return check;
}

static bool refuse(const char *fault, struct status *st) {
    return status_fail(st, STATUS_FAILED_PRECONDITION,
                       "the store %s, so data would not be safe in it", fault);
}

bool cloud_check_reads(struct cloud *cloud, struct status *st) {
    struct check check = check_new(cloud);
    if (cloud_send(cloud, &(struct cloud_request){.method = "GET", .key = check.key}, st))
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "it has an object that was never written; is the endpoint %s's?",
                           cloud->kind->name);
    return st->code == STATUS_NOT_FOUND && (!cloud->kind->check || cloud->kind->check(cloud, st));
}

/* The write may have lost to an earlier try of itself, so what counts is what is read back. */
static bool must_win(const struct check *check, struct str content,
                     const struct bucket_version *expected, struct bucket_version *version,
                     struct status *st) {
    const struct bucket_backend *backend = check->bucket->backend;
    if (!backend->put(check->bucket, check->key, content, expected, NULL, st) &&
        st->code != STATUS_FAILED_PRECONDITION)
        return status_wrap(st, "trying a conditional write");
    struct buf found = {0};
    bool read = backend->get(check->bucket, check->key, &found, version, st);
    bool same = read && str_equal(buf_view(&found), content);
    buf_release(&found);
    if (!read && st->code != STATUS_NOT_FOUND)
        return false;
    return same || refuse("does not show a write whose condition held", st);
}

static bool must_lose(const struct check *check, const struct bucket_version *expected,
                      struct status *st) {
    if (check->bucket->backend->put(check->bucket, check->key, STR("wrong"), expected, NULL, st))
        return refuse(check->kind->ignored[expected != NULL], st);
    return st->code == STATUS_FAILED_PRECONDITION;
}

bool cloud_check_conditions(struct cloud *cloud, struct status *st) {
    struct bucket *bucket = &cloud->bucket;
    struct check check = check_new(cloud);
    struct bucket_version first, second;
    if (must_win(&check, STR("first"), NULL, &first, st) && must_lose(&check, NULL, st) &&
        must_win(&check, STR("second"), &first, &second, st) && must_lose(&check, &first, st))
        return bucket->backend->remove(bucket, check.key, st) || status_wrap(st, "trying a delete");
    struct status ignored;
    (void)bucket->backend->remove(bucket, check.key, &ignored);
    return false;
}
