/* Reading profiles of any format. Bad input is STATUS_INVALID_ARGUMENT, with the cause and, in
 * text, the line. Any thread. */
#ifndef FORMAT_FORMAT_H
#define FORMAT_FORMAT_H
#include "pkg/model/profile.h"

struct format_options {   /* {0} gives the defaults */
    size_t max_bytes;     /* after decompression; more is STATUS_OUT_OF_RANGE. 0 is no limit */
    uint64_t sample_rate; /* in Hz, for JFR, whose samples are only counted; 0 is 100 */
};

/* {0} is empty. Release it after a failure too. */
struct format_result {
    const struct format *format;
    struct profile_list profiles; /* they borrow nothing */
    struct buf notes;             /* lines for people: what was skipped, estimated or rounded */
};

/* A row of the table in format.c. Both functions get bytes that are already decompressed. */
struct format {
    const char *name;
    bool (*detect)(struct str bytes);
    bool (*read)(struct str bytes, const struct format_options *options, struct format_result *out,
                 struct status *st);
};

/* Undoes gzip and the encodings of text, tells the format from the content, and reads it. */
bool format_read(struct str bytes, const struct format_options *options, struct format_result *out,
                 struct status *st);

/* The same from a file or a pipe, streaming where the format allows. */
bool format_read_fd(int fd, const struct format_options *options, struct format_result *out,
                    struct status *st);

void format_result_release(struct format_result *result);
#endif
