/* An nflxprofile message, decoded but not yet understood. */
#ifndef FORMAT_NFLXPROFILE_MESSAGE_H
#define FORMAT_NFLXPROFILE_MESSAGE_H
#include "pkg/format/nano.h"
#include "pkg/model/profile.h"

/* The params that are "true". Those of the columns come first, and index them. */
enum nflx_flag {
    NFLX_CPU,
    NFLX_PID,
    NFLX_TID,
    NFLX_VALUE,
    NFLX_COLUMNS,
    NFLX_NODE_STACK = NFLX_COLUMNS,
    NFLX_PARENT,
    NFLX_FLAGS,
};

struct nflx_node {
    uint32_t name, libtype; /* strings */
    uint32_t parent, pid;
    size_t first_child, child_count; /* in `children` */
    size_t first_frame, depth;       /* in `frames` */
};

struct nflx_message {
    double start, end;
    bool flags[NFLX_FLAGS];
    struct nano_numbers samples, columns[NFLX_COLUMNS];
    VEC(double) deltas;
    struct numtab node_ids;
    VEC(struct nflx_node) nodes; /* in the order of `node_ids` */
    struct nano_numbers children;
    struct ids frames; /* locations, outermost first */
};

/* Strings and locations are added to `profile`. Release `message`, {0} at first, either way. */
bool nflx_decode(struct str bytes, struct profile *profile, struct nflx_message *message,
                 struct status *st);
void nflx_release(struct nflx_message *message);
#endif
