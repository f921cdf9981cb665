#include "querier/service/feature_flags.h"

#include "api/capabilities/v1/feature_flags.pb-c.h"
#include "querier/service/reply.h"

static bool get_feature_flags(void *self, struct rpc_call *call, const void *request,
                              void *response, struct status *st) {
    const struct querier *querier = self;
    const struct {
        const char *name;
        bool enabled;
    } flags[] = {
        {"functionProjections", true},
        {"pyroscopeRuler", querier->evaluates_rules},
        {"pyroscopeRulerFunctions", querier->evaluates_rules},
        {"utf8LabelNames", true},
        {"v2StorageLayer", true},
    };
    (void)request;
    Capabilities__V1__GetFeatureFlagsResponse *out = response;
    if (!REPLY_LIST(call->arena, out, feature_flags, capabilities__v1__feature_flag,
                    COUNT_OF(flags), st))
        return false;
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        out->feature_flags[i]->name = (char *)flags[i].name;
        out->feature_flags[i]->enabled = flags[i].enabled;
    }
    return true;
}

static const struct rpc_method methods[] = {
    {.name = "GetFeatureFlags", .access = RPC_READ, .run = get_feature_flags},
};

static const struct rpc_service service = {"capabilities.v1.FeatureFlagsService",
                                           &capabilities__v1__feature_flags_service__descriptor,
                                           methods, COUNT_OF(methods)};

bool feature_flags_register(struct router *router, struct querier *querier, struct status *st) {
    return router_add_service(router, &service, querier, st);
}
