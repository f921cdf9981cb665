/* What the readers make of some bytes, as text, for tests that read well. */
#ifndef TEST_SUPPORT_FORMAT_TEXT_H
#define TEST_SUPPORT_FORMAT_TEXT_H
#include "pkg/format/format.h"
#include "pkg/model/tree.h"

#define FIXTURE(name) "test/data/formats/" name

/* Whether every index of every profile is in range, as readers promise. */
bool format_result_is_sound(const struct format_result *result);

/* The tree of one sample type, over all the profiles that have it. */
struct tree *format_result_tree(const struct format_result *result, const char *type,
                                struct status *st);

/* Everything in a result, with a line for each profile, sample and note:
 *
 *     perf: cycles/count samples/count event=cycles from 5000 for 20 foreign
 *     main(kind);read@file:12 7 1 +20 cpu=0
 *     # skipped line 3
 */
void format_result_dump(const struct format_result *result, struct buf *out);
#endif
