#include "cmd/admin/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "pkg/format/units.h"

#define ERASE_LINE "\r\033[K"

static void show(void *arg, int64_t done, int64_t total) {
    struct progress_line *line = arg;
    if (line->hidden || !total || !isatty(STDERR_FILENO))
        return;
    (void)fprintf(stderr, ERASE_LINE "%s: %s of %s (%s)", line->title,
                  units_format(STR("bytes"), done).text, units_format(STR("bytes"), total).text,
                  units_percent(done, total).text);
    line->shown = true;
}

const struct progress *progress_line_begin(struct progress_line *line, const char *title) {
    line->progress.report = show;
    line->progress.arg = line;
    line->title = title;
    return &line->progress;
}

void progress_line_clear(struct progress_line *line) {
    if (line->shown)
        (void)fputs(ERASE_LINE, stderr);
    line->shown = false;
}
