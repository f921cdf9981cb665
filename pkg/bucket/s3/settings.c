/* Where an S3 bucket is, and how its objects are encrypted, from the AWS_ variables. */
#include <strings.h>

#include "pkg/bucket/s3/parts.h"

enum { MAX_REGION = 64, MAX_KMS_KEY = 2048 };

/* A name with a dot would not match the wildcard in the server's certificate. */
static bool fits_host_name(struct str name) {
    for (size_t i = 0; i < name.len; i++)
        if (!strchr("abcdefghijklmnopqrstuvwxyz0123456789-", name.ptr[i]))
            return false;
    return true;
}

static bool read_style(bool *path_style, struct status *st) {
    const char *value = cloud_variable("AWS_S3_FORCE_PATH_STYLE");
    if (!value)
        return true;
    *path_style = strcasecmp(value, "true") == 0;
    return *path_style || strcasecmp(value, "false") == 0 ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "AWS_S3_FORCE_PATH_STYLE must be true or false, not \"%.40s\"", value);
}

const char *s3_domain(const struct s3 *s3) {
    return str_has_prefix(str_from(s3->region), STR("cn-")) ? "amazonaws.com.cn" : "amazonaws.com";
}

static bool locate(struct s3 *s3, struct status *st) {
    struct cloud *cloud = &s3->cloud;
    const char *name = cloud->place.name;
    const char *variable = cloud_either("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    const char *usual =
        arena_printf(&cloud->arena, st, "https://s3.%s.%s", s3->region, s3_domain(s3));
    bool path_style = cloud_variable(variable) || !fits_host_name(str_from(name));
    struct str base;
    if (!usual || !read_style(&path_style, st) || !cloud_endpoint(variable, usual, &base, st))
        return false;
    int scheme = str_has_prefix(base, STR("https://")) ? 8 : 7;
    if (path_style)
        cloud->url = arena_printf(&cloud->arena, st, "%.*s/%s", (int)base.len, base.ptr, name);
    else
        cloud->url = arena_printf(&cloud->arena, st, "%.*s%s.%.*s", scheme, base.ptr, name,
                                  (int)base.len - scheme, base.ptr + scheme);
    return cloud->url != NULL;
}

static bool read_encryption(struct s3 *s3, struct status *st) {
    s3->kms_key = cloud_variable("AWS_SSE_KMS_KEY_ID");
    s3->encryption = cloud_variable("AWS_SERVER_SIDE_ENCRYPTION");
    if (s3->kms_key && !s3->encryption)
        s3->encryption = "aws:kms";
    struct str how = str_from(s3->encryption), key = str_from(s3->kms_key);
    bool is_kms = str_is(how, "aws:kms") || str_is(how, "aws:kms:dsse");
    if (how.len && !is_kms && !str_is(how, "AES256"))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "AWS_SERVER_SIDE_ENCRYPTION must be AES256, aws:kms or aws:kms:dsse");
    if (key.len && !is_kms)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "AWS_SSE_KMS_KEY_ID needs AWS_SERVER_SIDE_ENCRYPTION=aws:kms");
    if (key.len > MAX_KMS_KEY)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "AWS_SSE_KMS_KEY_ID is too long");
    return cloud_check_secret(key, "AWS_SSE_KMS_KEY_ID", st);
}

bool s3_read_settings(struct s3 *s3, struct status *st) {
    const char *region = cloud_variable(cloud_either("AWS_REGION", "AWS_DEFAULT_REGION"));
    if (region && !cloud_is_word(str_from(region), MAX_REGION))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "\"%.64s\" is not the name of a region",
                           region);
    s3->region = region ? region : "us-east-1";
    return locate(s3, st) && read_encryption(s3, st);
}
