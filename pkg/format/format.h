/* Reading profiles of any format. Bad input is STATUS_INVALID_ARGUMENT, with the cause and, in
 * text, the line. Any thread. */
#ifndef FORMAT_FORMAT_H
#define FORMAT_FORMAT_H
#include "pkg/model/profile.h"

struct lines;

/* The name to show for a process. */
struct format_process {
    uint32_t pid;
    struct str name;
};

struct format_options {    /* {0} gives the defaults */
    size_t max_bytes;      /* after decompression; more is STATUS_OUT_OF_RANGE. 0 is no limit */
    int64_t sample_period; /* in nanoseconds, for JFR; 0 is what the recording states */
    const struct format *format; /* read as this one; NULL tells it from the content */

    /* The caller has no use for the time of each sample, so a reader may sum equal samples and
     * leave `offsets` empty. The memory for perf text then follows its distinct stacks. */
    bool untimed;

    /* Of folded text. When strict, a line whose last word is not a whole number is an error;
     * otherwise it is skipped and noted, as a line of one word always is. A number alone with no
     * blank before it is likewise an error, or else the root's and noted. */
    bool strict;
    unsigned columns; /* numbers that end a line: 1, or 2 for before and after; 0 tells by itself */

    /* Renames the process frame, in nflxprofile and perf text. The last entry for a pid wins. */
    const struct format_process *pid_comm;
    size_t pid_comm_count;
};

/* {0} is empty. Release it after a failure too. */
struct format_result {
    const struct format *format;
    /* They borrow nothing, and their sample types may differ. The first has the default type. */
    struct profile_list profiles;
    struct buf notes; /* lines for people: what was skipped, estimated or rounded */
};

/* A row of the table in format.c. The functions get bytes that are already decompressed, with text
 * in UTF-8. A format has `read`, or `read_lines` if it can take a file of any size line by line;
 * `detect` must then decide from the first lines. */
struct format {
    const char *name;
    bool has_pprof_types; /* its profile types are named and spelled as those of a pprof are */
    bool (*detect)(struct str bytes);
    bool (*read)(struct str bytes, const struct format_options *options, struct format_result *out,
                 struct status *st);
    bool (*read_lines)(struct lines *lines, const struct format_options *options,
                       struct format_result *out, struct status *st);
};

extern const struct format format_cpuprofile, format_flamebearer, format_folded, format_ghc,
    format_goroutines, format_gotext, format_gperftools, format_jemalloc, format_jfr,
    format_nflxprofile, format_otlp, format_perf, format_pprof, format_speedscope, format_tcmalloc,
    format_tree;

/* Every format in the order of detection, then NULL. */
const struct format *format_at(size_t index);

/* Undoes gzip and the encodings of text, tells the format from the content, and reads it. */
bool format_read(struct str bytes, const struct format_options *options, struct format_result *out,
                 struct status *st);

/* The same from a file or a pipe, streaming where the format allows. */
bool format_read_fd(int fd, const struct format_options *options, struct format_result *out,
                    struct status *st);

void format_result_release(struct format_result *result);
#endif
