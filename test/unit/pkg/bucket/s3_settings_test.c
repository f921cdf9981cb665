/* How the URL and the AWS_ variables are read. No request is made. */
#include <stdio.h>

#include "pkg/bucket/cloud/open.h"
#include "pkg/bucket/s3/parts.h"
#include "pkg/bucket/s3/s3.h"
#include "pkg/sys/log.h"
#include "test/support/disk_image.h"
#include "test/support/testing.h"

static struct arena arena;
static struct cloud *cloud;

/* `variables` is NAME=VALUE pairs with commas between, and becomes the whole environment. */
static void set_environment(const char *variables) {
    assert_int_equal(clearenv(), 0);
    arena_release(&arena);
    for (struct str pair, name, rest = str_from(variables); rest.len;) {
        str_cut(rest, ',', &pair, &rest);
        str_cut(pair, '=', &name, &pair);
        assert_int_equal(setenv(arena_text(&arena, name, ST), arena_text(&arena, pair, ST), 1), 0);
    }
}

static bool configure(const char *url) {
    bucket_close((struct bucket *)cloud);
    cloud = cloud_new(&s3_kind, url, &(struct bucket_remote_options){0}, ST);
    return cloud != NULL;
}

static bool read_settings(const char *url, const char *variables) {
    set_environment(variables);
    assert_int_equal(setenv("AWS_ACCESS_KEY_ID", "a", 1), 0);
    assert_int_equal(setenv("AWS_SECRET_ACCESS_KEY", "b", 1), 0);
    return configure(url);
}

TEST(the_address_follows_the_name_the_region_and_the_endpoint) {
    static const char *const cases[][4] = {
        {"s3://b", "", "https://b.s3.us-east-1.amazonaws.com", ""},
        {"s3://b/", "AWS_DEFAULT_REGION=x,AWS_REGION=eu-west-1",
         "https://b.s3.eu-west-1.amazonaws.com", ""},
        {"s3://a.b/p/q/", "AWS_DEFAULT_REGION=cn-north-1",
         "https://s3.cn-north-1.amazonaws.com.cn/a.b", "p/q/"},
        {"s3://b/p", "AWS_S3_FORCE_PATH_STYLE=true", "https://s3.us-east-1.amazonaws.com/b", "p/"},
        {"s3://b", "AWS_ENDPOINT_URL=http://store:9000/", "http://store:9000/b", ""},
        {"s3://b", "AWS_ENDPOINT_URL=http://x,AWS_ENDPOINT_URL_S3=https://y", "https://y/b", ""},
        {"s3://b", "AWS_ENDPOINT_URL=https://y,AWS_S3_FORCE_PATH_STYLE=false", "https://b.y", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(read_settings(cases[i][0], cases[i][1]));
        assert_string_equal(cloud->url, cases[i][2]);
        assert_string_equal(cloud->place.prefix, cases[i][3]);
    }
}

TEST(bad_settings_are_named) {
    static const char *const cases[][3] = {
        {"s3://", "", "not the name of a bucket"},
        {"s3://a@b", "", "not the name of a bucket"},
        {"s3://b/../p", "", "the prefix"},
        {"s3://b!/p", "", "not the name of a bucket"},
        {"s3://b/p q", "", "the prefix"},
        {"s3://b", "AWS_REGION=a:b", "not the name of a region"},
        {"s3://b", "AWS_ENDPOINT_URL=store:9000", "AWS_ENDPOINT_URL"},
        {"s3://b", "AWS_ENDPOINT_URL=http://me:pw@store", "AWS_ENDPOINT_URL"},
        {"s3://b", "AWS_S3_FORCE_PATH_STYLE=maybe", "true or false"},
        {"s3://b", "AWS_ENDPOINT_URL=http://x,AWS_SERVER_SIDE_ENCRYPTION=kms", "must be AES256"},
        {"s3://b", "AWS_ENDPOINT_URL=http://x,AWS_SSE_KMS_KEY_ID=a\nb", "holds a space"},
        {"s3://b",
         "AWS_ENDPOINT_URL=http://x,AWS_SERVER_SIDE_ENCRYPTION=AES256,AWS_SSE_KMS_KEY_ID=k",
         "needs"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(read_settings(cases[i][0], cases[i][1]), STATUS_INVALID_ARGUMENT, cases[i][2]);
}

TEST(bad_credentials_are_named) {
    static const char *const cases[][2] = {
        {"AWS_ACCESS_KEY_ID=a", "set both"},
        {"AWS_ACCESS_KEY_ID=a,AWS_SECRET_ACCESS_KEY=b,AWS_SESSION_TOKEN=c\r\nd", "session token"},
        {"HOME=test/data", "test/data/.aws/credentials: No such file"},
        {"AWS_SHARED_CREDENTIALS_FILE=CMakeLists.txt", "no profile [default]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set_environment(cases[i][0]);
        assert_fails(configure("s3://b"), STATUS_INVALID_ARGUMENT, cases[i][1]);
    }
}

TEST(a_containers_token_goes_in_the_clear_only_to_its_agent) {
    assert_true(s3_is_container_agent("https://agent.invalid/keys"));
    assert_true(s3_is_container_agent("http://127.0.0.9:8080/keys"));
    assert_true(s3_is_container_agent("http://[::1]/keys"));
    assert_false(s3_is_container_agent("http://agent.invalid/keys"));
    assert_false(s3_is_container_agent("http://127.0.0.1.invalid/keys"));
    assert_false(s3_is_container_agent("http://127.0.0.1@agent.invalid/keys"));
    assert_false(s3_is_container_agent("127.0.0.1/keys"));
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void assert_keys(const char *id, const char *secret, const char *token) {
    struct cloud_secret keys;
    cloud_credentials_current(&cloud->credentials, &keys);
    assert_string_equal(keys.id, id);
    assert_string_equal(keys.key, secret);
    assert_string_equal(keys.token, token);
}

TEST(a_credentials_file_is_followed_while_it_is_usable) {
    struct disk_image *scratch = disk_image_new();
    set_environment("AWS_PROFILE=mine");
    const char *path = arena_printf(&arena, ST, "%s/credentials", disk_image_root(scratch));
    assert_int_equal(setenv("AWS_SHARED_CREDENTIALS_FILE", path, 1), 0);
    write_file(path, "[ mine ]\r\n# aws_session_token=no\r\naws_access_key_id = a\r\n"
                     "aws_secret_access_key=b/+=\r\n[default]\naws_access_key_id=other\n");
    assert_ok(configure("s3://b"));
    assert_keys("a", "b/+=", "");
    write_file(path, "[mine]\naws_access_key_id=half");
    assert_keys("a", "b/+=", "");
    write_file(path, "[mine]\naws_access_key_id=c\naws_secret_access_key=d\naws_session_token=e");
    assert_keys("c", "d", "e");
    disk_image_free(scratch);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_address_follows_the_name_the_region_and_the_endpoint),
        cmocka_unit_test(bad_settings_are_named),
        cmocka_unit_test(bad_credentials_are_named),
        cmocka_unit_test(a_containers_token_goes_in_the_clear_only_to_its_agent),
        cmocka_unit_test(a_credentials_file_is_followed_while_it_is_usable),
    };
    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_LOGFMT);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    bucket_close((struct bucket *)cloud);
    arena_release(&arena);
    return failed;
}
