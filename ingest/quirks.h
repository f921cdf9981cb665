/* Repairs for what old or particular clients send, where it takes the request to tell that one is
 * needed. Each says whose profiles need it. pkg/format/quirks.h has the repairs that a file alone
 * calls for, and golang/ those for the Go runtime. Any thread. */
#ifndef INGEST_QUIRKS_H
#define INGEST_QUIRKS_H
#include "pkg/model/labels.h"
#include "pkg/model/profile.h"

#define LABEL_SPY "pyroscope_spy" /* which profiler made it */

/* Pyroscope's label for whether the server is to subtract the last profile, which it is unless the
 * value is "false". No server stores it. */
#define LABEL_DELTA "__delta__"

/* What a request to /ingest tells of the client that sent a pprof. */
struct quirks_sender {
    struct str spy;         /* the parameter spyName */
    bool has_dotnet_config; /* see quirks_config_type */
};

/* Pyroscope's old .NET agents spell sample types with `-`, in the part sample_type_config too. This
 * respells one key of that part in place, as the profile's types will be. Some of those agents send
 * no spyName, so it also notes the key that gives them away. */
void quirks_config_type(char *type, struct quirks_sender *sender);

/* py-spy, rbspy and the "scripting" spy name a function without its file, which leaves many with
 * one name, so the file is put in front. More than `max_bytes` of such names, unless that is 0, is
 * STATUS_OUT_OF_RANGE. The sample types of old .NET agents are respelled. */
bool quirks_repair_pprof(const struct quirks_sender *sender, size_t max_bytes,
                         struct profile *profile, struct status *st);

/* Old SDKs send the stacks of each span a second time, under the label profile_id. Whether a body
 * of stacks with these labels is such a copy, which would count twice if it were stored. */
bool quirks_is_span_copy(struct labels labels);

/* Go's godeltaprof puts its own name before a profile's, and some clients send CPU time under the
 * name "wall". If these labels are of either kind, gives the `__name__` that Pyroscope's default
 * rules store them under. *name borrows from `labels`. */
bool quirks_rename(struct labels labels, struct str *name);
#endif
