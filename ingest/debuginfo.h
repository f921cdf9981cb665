/* debuginfo.v1alpha1.DebuginfoService, and its route for the files. docs/symbols.md describes it.
 */
#ifndef INGEST_DEBUGINFO_H
#define INGEST_DEBUGINFO_H
#include "pkg/rpc/rpc.h"
#include "symdb/native/upload/lists.h"

#define DEBUGINFO_SERVICE "debuginfo.v1alpha1.DebuginfoService"
#define DEBUGINFO_UPLOAD_PATH "/" DEBUGINFO_SERVICE "/Upload/"

/* Alloy and profilecli compare these two reasons byte for byte. */
#define DEBUGINFO_DISABLED "DebugInfo upload disabled"
#define DEBUGINFO_UNDER_WAY \
    "A previous upload is still in-progress and not stale yet (only stale uploads can be " \
    "retried)."

struct debuginfo_host {    /* all is borrowed */
    struct bucket *bucket; /* NULL if there is none, and the lists with it */
    struct upload_lists *lists;
    bool writes;
    uint64_t max_size;
};

/* `host` must outlive the router. */
bool debuginfo_register(struct router *router, struct debuginfo_host *host, struct status *st);
#endif
