#include "querier/service/tenant/settings.h"

#include "api/settings/v1/setting.pb-c.h"
#include "querier/service/reply.h"
#include "tenant/settings.h"

static void fill(Settings__V1__Setting *out, const struct setting *setting) {
    out->name = (char *)setting->name.ptr;
    out->value = (char *)setting->value.ptr;
    out->modifiedat = setting->modified;
}

static bool get(void *bucket, struct rpc_call *call, const void *request, void *response,
                struct status *st) {
    (void)request;
    Settings__V1__GetSettingsResponse *out = response;
    struct settings settings;
    if (!rpc_call_check_one_tenant(call, st) ||
        !settings_get(bucket, call->tenants[0], call->arena, &settings, st) ||
        !REPLY_LIST(call->arena, out, settings, settings__v1__setting, settings.len, st))
        return false;
    for (size_t i = 0; i < settings.len; i++)
        fill(out->settings[i], &settings.at[i]);
    return true;
}

static bool set(void *bucket, struct rpc_call *call, const void *request, void *response,
                struct status *st) {
    const Settings__V1__Setting *given =
        ((const Settings__V1__SetSettingsRequest *)request)->setting;
    Settings__V1__SetSettingsResponse *out = response;
    if (!given || !*given->name)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "give a setting, with a name");
    struct setting setting = {str_from(given->name), str_from(given->value), given->modifiedat};
    out->setting = proto_new(&settings__v1__setting__descriptor, call->arena, st);
    if (!out->setting || !settings_set(bucket, call->tenants[0], &setting, call->arena, st))
        return false;
    fill(out->setting, &setting);
    return true;
}

static bool delete_setting(void *bucket, struct rpc_call *call, const void *request, void *response,
                           struct status *st) {
    (void)response;
    struct str name = str_from(((const Settings__V1__DeleteSettingsRequest *)request)->name);
    if (!name.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "name is missing: say which setting");
    return settings_delete(bucket, call->tenants[0], name, call->arena, st);
}

bool settings_service_register(struct router *router, struct bucket *bucket, struct status *st) {
    static const struct rpc_method methods[] = {
        {.name = "Get", .access = RPC_READ, .run = get},
        {.name = "Set", .access = RPC_EDIT, .run = set},
        {.name = "Delete", .access = RPC_EDIT, .run = delete_setting},
    };
    static const struct rpc_service service = {"settings.v1.SettingsService",
                                               &settings__v1__settings_service__descriptor, methods,
                                               COUNT_OF(methods)};
    return router_add_service(router, &service, bucket, st);
}
