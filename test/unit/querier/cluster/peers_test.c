/* Which peers there are, as DNS changes its mind. No connection is made. */
#include <arpa/inet.h>
#include <netdb.h>

#include "pkg/base/clock.h"
#include "querier/cluster/peers.h"
#include "test/support/testing.h"

/* These two stand in for the C library's. Bit i stands for the address 127.0.0.i, and bit 0 for
 * ::1. */
static atomic_uint records, lookups;

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai) {
    static struct addrinfo entries[8];
    static struct sockaddr_in four[8];
    static struct sockaddr_in6 six;
    unsigned known = strcmp(name, "queriers") == 0 && !service ? records : 0;
    six = (struct sockaddr_in6){AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    *pai = NULL;
    for (unsigned i = 8; i--;) {
        four[i] = (struct sockaddr_in){AF_INET, .sin_addr = {htonl(0x7f000000 + i)}};
        entries[i] = (struct addrinfo){.ai_family = i ? AF_INET : AF_INET6,
                                       .ai_socktype = req->ai_socktype,
                                       .ai_addr = i ? (void *)&four[i] : (void *)&six,
                                       .ai_addrlen = i ? sizeof four[i] : sizeof six,
                                       .ai_next = *pai};
        *pai = known >> i & 1 ? &entries[i] : *pai;
    }
    lookups++;
    return known ? 0 : EAI_NONAME;
}

void freeaddrinfo(struct addrinfo *ai) {
    (void)ai;
}

static bool lists(struct peers *peers, const char *expected) {
    struct strtab addresses = {0};
    struct buf text = {0};
    assert_ok(peers_list(peers, &addresses, ST));
    for (size_t i = 0; i < addresses.len; i++)
        buf_printf(&text, "%s%s", i ? " " : "", addresses.at[i].ptr);
    bool same = str_is(buf_view(&text), expected);
    strtab_release(&addresses);
    buf_release(&text);
    return same;
}

#define assert_eventually(condition) \
    for (int64_t end = clock_steady() + CLOCK_MINUTE / 2; !(condition); \
         clock_sleep(10 * CLOCK_MILLISECOND)) \
    assert_true(clock_steady() < end)

static struct peers *start(const char *target) {
    struct peers *peers = peers_new(&(struct peers_options){.target = target}, ST);
    assert_ok(peers);
    return peers;
}

TEST(pods_come_and_go_and_one_that_rests_goes_on_resting) {
    records = 1 << 0 | 1 << 1 | 1 << 2 | 1 << 3;
    struct peers *peers = start("dns:///queriers:9095");
    assert_eventually(lists(peers, "127.0.0.1:9095 127.0.0.2:9095 127.0.0.3:9095"));
    peers_rest(peers, STR("127.0.0.2:9095"));
    records = 1 << 2 | 1 << 3 | 1 << 4;
    assert_eventually(lists(peers, "127.0.0.3:9095 127.0.0.4:9095"));
    peers_free(peers);
}

TEST(the_first_pod_starts_alone_and_the_last_answer_outlasts_dns) {
    records = lookups = 0;
    struct peers *peers = start("dns:///queriers:9095 "); /* as in a list, spaces are passed over */
    assert_eventually(lookups);
    assert_true(lists(peers, ""));
    records = 1 << 0;
    assert_eventually(lists(peers, "[::1]:9095"));
    records = lookups = 0;
    assert_eventually(lookups);
    clock_sleep(100 * CLOCK_MILLISECOND); /* for it to act on the answer */
    assert_true(lists(peers, "[::1]:9095"));
    peers_free(peers);
}

TEST(a_list_is_taken_as_it_is) {
    struct peers *peers = start("a:1, [::1]:2,a:1");
    assert_true(lists(peers, "a:1 [::1]:2"));
    peers_free(peers);
    const char *const bad[] = {"",     "a",       "a:0",         "a:65536",       ":1",
                               "a:1,", "dns:///", "dns://a/b:1", "dns:///a:1,b:1"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(peers_check_target(bad[i], ST), STATUS_INVALID_ARGUMENT, "--peers takes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pods_come_and_go_and_one_that_rests_goes_on_resting),
        cmocka_unit_test(the_first_pod_starts_alone_and_the_last_answer_outlasts_dns),
        cmocka_unit_test(a_list_is_taken_as_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
