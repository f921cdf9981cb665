/* Assertions on reading profiles. `options` may be NULL. */
#ifndef TEST_SUPPORT_FORMAT_ASSERT_H
#define TEST_SUPPORT_FORMAT_ASSERT_H
#include "test/support/format_text.h"
#include "test/support/testing.h"

#define OPTIONS(...) (&(const struct format_options){__VA_ARGS__})

/* Reads, checks the result and dumps it. */
bool read_and_dump(struct str bytes, const struct format_options *options, struct buf *out,
                   struct status *st);

/* `expected` is as format_result_dump writes it. */
void assert_reads(struct str bytes, const struct format_options *options, const char *expected);
void assert_file_reads(const char *path, const struct format_options *options,
                       const char *expected);

/* As bad input, with `part` in the message. */
void assert_refused(struct str bytes, const struct format_options *options, const char *part);

/* The same for a file in which the first `old` has been replaced. */
void assert_edit_refused(const char *path, const char *old, const char *replacement,
                         const char *part);
#endif
