/* A record of a log, little-endian:
 *
 *    0  "FORNAXLG"
 *    8  u32 format version
 *   12  u32 kind
 *   16  u32 group number
 *   20  u32 size of the payload
 *   24  i64 earliest and i64 latest time in the group
 *   40  u64 checksum of the payload
 *   48  u64 checksum of the log's id followed by the 48 bytes above
 *   56  the payload: of a plain group (head_delta.c), or the index of an indexed one, whose pieces
 *       follow it (head_index.h) */
#ifndef STORE_HEAD_RECORD_H
#define STORE_HEAD_RECORD_H
#include "store/head/head.h"

#define RECORD_MAGIC "FORNAXLG"

enum { LOG_HEADER_SIZE = 56 }; /* an END has this size, and every group is larger */

enum record_kind { RECORD_GROUP = 1, RECORD_SYNCED = 2, RECORD_END = 3, RECORD_INDEXED = 4 };

struct record {
    uint32_t version, kind, group, size;
    struct time_range times;
    uint64_t checksum;
};

/* `out` has room for LOG_HEADER_SIZE bytes. */
void record_write_header(const struct head *head, enum record_kind kind, uint32_t group,
                         struct str payload, struct time_range times, void *out);

/* Both take the bytes from the start of the record on, and are false if a checksum is wrong. */
bool record_read_header(const struct head *head, struct str bytes, struct record *out);
bool record_read_payload(const struct record *record, struct str bytes, struct str *payload);

/* A record of a newer release is STATUS_FAILED_PRECONDITION: passing over it could lose what it
 * holds. */
bool record_is_known(const struct record *record, struct status *st);

/* Follows a failure to add a group to a copy. A payload that makes no sense, for all its checksum,
 * is noted as damage to the object `name`, and is then no failure. */
bool record_spoil(struct head *head, const char *name, struct status *st);
#endif
