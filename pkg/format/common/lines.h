/* Text, a line at a time, from memory or from an input. */
#ifndef FORMAT_COMMON_LINES_H
#define FORMAT_COMMON_LINES_H
#include "pkg/base/status.h"
#include "pkg/base/str.h"

struct input;

struct lines {
    size_t number; /* of the line given last, from 1 */

    struct str rest;
    char separator;
    struct input *input;
    struct status failure;
};

struct lines lines_over(struct str text);

/* Starts with `head`, which is the end of the input's bytes. */
struct lines lines_from(struct input *input, struct str head);

/* The next line, without its ending or white space before that; valid until the next call. False
 * at the end, and when the input fails, which lines_ok then reports. */
bool lines_next(struct lines *lines, struct str *line);
bool lines_ok(const struct lines *lines, struct status *st);

/* The same, passing over empty lines and those that start with '#'. */
bool lines_next_filled(struct lines *lines, struct str *line);

/* Sets the failure for files that were joined, seen by a second `what` at this line; gives false.
 */
bool lines_refuse_second(const struct lines *lines, const char *what, struct status *st);

/* The lines that a reader could make nothing of. {0} is none. */
struct skipped {
    size_t count, first;
};

static inline void skipped_add(struct skipped *skipped, const struct lines *lines) {
    if (!skipped->count++)
        skipped->first = lines->number;
}

/* If there are any, adds a note: "skipped 2 lines `why`; the first is line 7". */
struct buf;
void skipped_note(const struct skipped *skipped, const char *why, struct buf *notes);
#endif
