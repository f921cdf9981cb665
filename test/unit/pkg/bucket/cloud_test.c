/* The readers of what object stores and issuers of credentials say. No request is made. */
#include "pkg/bucket/cloud/document.h"
#include "pkg/bucket/cloud/head.h"
#include "test/support/testing.h"

static bool add_visit(void *out, const char *name, struct str text, struct status *st) {
    buf_printf(out, "%s=%.*s;", name, STR_ARG(text));
    return buf_ok(out, st);
}

static bool read_json(void *document, struct status *st) {
    struct buf seen = {0};
    bool ok = cloud_json_read(str_from(document), add_visit, &seen, st);
    if (ok)
        assert_str(buf_view(&seen), "items.name=a/b;items.meta.name=m;items.meta=;items.size=7;"
                                    "items=;items=;prefixes=p;prefixes=q;=;");
    buf_release(&seen);
    return ok;
}

TEST(json_is_visited_by_the_paths_of_its_keys) {
    char document[] =
        "{\"items\": [{\"name\": \"a\\/b\", \"meta\": {\"name\": \"m\"}, \"size\": 7},"
        "{}], \"no\": null, \"prefixes\": [\"p\", [\"q\"]]}";
    assert_ok(read_json(document, ST));
    testing_fail_each_allocation(read_json, document);
}

TEST(json_that_is_no_whole_object_is_refused) {
    static const char *const documents[] = {
        "", "[]", "7", "{\"a\": 1", "{} {}", "{\"a\": [[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]}"};
    for (size_t i = 0; i < COUNT_OF(documents); i++)
        assert_fails(cloud_json_find(str_from(documents[i]), ST, {0}), STATUS_UNAVAILABLE, "");
}

TEST(only_prose_is_cut_to_fit) {
    char fits[4] = "", token[4] = "", prose[4] = "";
    assert_ok(cloud_xml_find(STR("<E><A>abc</A><B>abcd</B></E>"), "E", ST, CLOUD_FIELD("A", fits),
                             CLOUD_FIELD("B", token), CLOUD_PROSE("B", prose)));
    assert_string_equal(fits, "abc");
    assert_string_equal(token, "");
    assert_string_equal(prose, "abc");
}

TEST(the_signed_host_lacks_the_usual_port) {
    static const char *const cases[][4] = {
        {"https://h:443/b/k?a=1", "h", "/b/k", "a=1"},
        {"http://h:443/", "h:443", "/", ""},
        {"http://[::1]:80/?a=/", "[::1]", "/", "a=/"},
        {"http://h:8080/b", "h:8080", "/b", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cloud_head head = {0};
        buf_text(&head.url, cases[i][0]);
        struct cloud_target target = cloud_head_target(&head);
        assert_str(target.host, cases[i][1]);
        assert_str(target.path, cases[i][2]);
        assert_str(target.query, cases[i][3]);
        cloud_head_release(&head);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_is_visited_by_the_paths_of_its_keys),
        cmocka_unit_test(json_that_is_no_whole_object_is_refused),
        cmocka_unit_test(only_prose_is_cut_to_fit),
        cmocka_unit_test(the_signed_host_lacks_the_usual_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
