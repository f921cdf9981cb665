#include "cmd/admin/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "pkg/format/units.h"

#define ERASE_LINE "\r\033[K"

static void show(void *arg, int64_t done, int64_t total) {
    struct progress_line *line = arg;
    if (!total || !isatty(STDERR_FILENO))
        return;
    (void)fprintf(stderr, ERASE_LINE "%s: %s of %s (%s)", line->title,
                  units_format(STR("bytes"), done).text, units_format(STR("bytes"), total).text,
                  units_percent(done, total).text);
    line->shown = true;
}

void progress_line_init(struct progress_line *line, const char *title) {
    *line = (struct progress_line){.progress = {.report = show, .arg = line}, .title = title};
}

void progress_line_clear(struct progress_line *line) {
    if (line->shown)
        (void)fputs(ERASE_LINE, stderr);
    line->shown = false;
}
