/* The steps of an upload, and its deletion. Each replaces the tenant's list by a conditional write,
 * so any process may take any step. A table is written before it is listed, and deleted after it is
 * unlisted; upkeep.h sweeps what a crash leaves. Any thread. */
#ifndef NATIVE_UPLOAD_CHANGE_H
#define NATIVE_UPLOAD_CHANGE_H
#include "symdb/native/indexer.h"
#include "symdb/native/upload/list.h"

enum upload_verdict { UPLOAD_WANTED, UPLOAD_UNDER_WAY, UPLOAD_PRESENT };

/* On an offer, given what is listed under its ID, which may be NULL. A file with lines replaces one
 * without, and an upload that has taken long may be begun anew. */
enum upload_verdict upload_judge(const struct upload *listed, bool has_lines);

/* `offer` has the ID, the texts and the type. If it is wanted, it is then under way. */
bool upload_begin(struct bucket *bucket, struct str tenant, const struct upload *offer,
                  bool has_lines, enum upload_verdict *verdict, struct status *st);

/* STATUS_FAILED_PRECONDITION unless `listed`, which may be NULL, is under way. */
bool upload_check_awaited(const struct upload *listed, struct status *st);

/* For one that is under way: either its file has been indexed, or it is given up. */
bool upload_store(struct bucket *bucket, struct str tenant, const struct indexed *indexed,
                  uint64_t file_size, struct status *st);
bool upload_abandon(struct bucket *bucket, struct str tenant, const struct build_id *id,
                    struct status *st);

/* Makes the stored table count. An unknown ID is STATUS_NOT_FOUND. */
bool upload_finish(struct bucket *bucket, struct str tenant, const struct build_id *id,
                   struct status *st);

/* An unknown ID is fine. */
bool upload_delete(struct bucket *bucket, struct str tenant, const struct build_id *id,
                   struct status *st);
#endif
