#include "pkg/model/profile_type.h"

#include "test/support/testing.h"

TEST(joins_what_it_parsed_without_a_sixth_part) {
    static const char *const cases[][2] = {
        {"memory:alloc_space:bytes:space:bytes", "memory:alloc_space:bytes:space:bytes"},
        {"a:b:c:d:e:delta", "a:b:c:d:e"},
        {"a::c::", "a::c::"},
        {":::::", "::::"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct profile_type type;
        struct buf text = {0};
        struct arena arena = {0};
        struct str id;
        assert_ok(profile_type_parse(str_from(cases[i][0]), &type, ST));
        buf_byte(&text, '>');
        profile_type_write(&type, &text);
        assert_str(str_slice(buf_view(&text), 1, text.len), cases[i][1]);
        assert_ok(profile_type_id(&type, &arena, &id, ST));
        assert_str(id, cases[i][1]);
        assert_string_equal(id.ptr, cases[i][1]);
        buf_release(&text);
        arena_release(&arena);
    }
}

TEST(refuses_too_few_parts_and_too_many) {
    static const char *const cases[] = {"", "cpu", "a:b:c:d", "a:b:c:d:e:f:"};
    struct profile_type type;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(profile_type_parse(str_from(cases[i]), &type, ST), STATUS_INVALID_ARGUMENT,
                     "is not a profile type");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(joins_what_it_parsed_without_a_sixth_part),
        cmocka_unit_test(refuses_too_few_parts_and_too_many),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
