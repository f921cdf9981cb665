/* The lines of `perf script`. What these functions give borrows from the line. */
#ifndef FORMAT_PERF_LINE_H
#define FORMAT_PERF_LINE_H
#include "pkg/model/profile.h"

/* COMM [PID/]TID [[CPU]] [TIME:] [PERIOD] EVENT: REST. An absent field is empty. */
struct perf_header {
    struct str thread; /* the text from COMM to CPU */
    struct str comm, pid, tid, cpu, event, rest;
    int64_t time;   /* nanoseconds, or -1 */
    int64_t period; /* or -1 */
};

bool perf_parse_header(struct str line, struct perf_header *out);

/* If the line starts with an address, gives what follows it: the symbol and its module. */
bool perf_parse_frame(struct str line, struct str *symbol);

/* From "malloc.c:4286", which `-F +srcline` puts under a frame. False if it is no such line; true
 * with an empty file if perf did not know one. */
bool perf_parse_source(struct str line, struct str *file, int64_t *number);

/* Appends the locations that a symbol and its module stand for, innermost first: none, one, or
 * several if calls were inlined. The names are those of FlameGraph's stackcollapse-perf.pl. */
bool perf_add_symbol(struct profile *profile, struct str symbol, bool in_java, struct ids *out,
                     struct status *st);
#endif
