#include "cmd/report/coverage.h"

#include <math.h>

#include "cmd/command.h"
#include "pkg/codec/when.h"
#include "pkg/format/units.h"

static void write_profiles(const struct coverage *c, struct buf *out) {
    buf_printf(out, "%sfrom %s profile%s of %s series, %s to %s", c->is_level ? "a level, " : "",
               units_format(STR(""), (int64_t)c->profiles).text, c->profiles == 1 ? "" : "s",
               units_format(STR(""), (int64_t)c->series).text, when_format(c->first).text,
               when_format(c->last).text);
    if (c->seconds >= 0.001 && c->seconds < 0x1p52)
        buf_printf(out, ", covering %s",
                   units_format(STR("milliseconds"), llround(c->seconds * 1000)).text);
}

static void write_unnamed(const struct coverage_note *note, struct buf *out) {
    const struct unnamed *unnamed = &note->coverage.unnamed;
    int64_t whole = when_add(note->kept, note->coverage.removed);
    int64_t rest = whole > unnamed->value ? whole - unnamed->value : 0;
    buf_printf(out, "%s%s has frames without names, in ", out->len ? "; " : "",
               units_part_of(note->unit, unnamed->value, rest).text);
    for (uint32_t i = 0; i < unnamed->file_count; i++)
        buf_printf(out, "%s%s", i ? ", " : "", unnamed->files[i]);
    buf_printf(out, "%s (see %s)",
               unnamed->file_count == UNNAMED_MAX_FILES ? " and perhaps more" : "",
               note->server ? "'fornax symbols'" : "--symbols");
}

void coverage_note(const struct coverage_note *note) {
    struct buf line = {0};
    if (note->coverage.profiles)
        write_profiles(&note->coverage, &line);
    else if (note->server && !note->server->remote->is_fornax &&
             server_side_wants_level(note->server))
        buf_text(&line, "this is a sum of snapshots, as only a fornax server can give their level");
    if (note->tells_removed && note->coverage.removed)
        buf_printf(&line, "%s%s filtered out", line.len ? "; " : "",
                   units_part_of(note->unit, note->coverage.removed, note->kept).text);
    if (note->coverage.unnamed.value)
        write_unnamed(note, &line);
    if (line.len)
        command_note("%s%s%s", note->side ? note->side : "", note->side ? ": " : "",
                     buf_terminated(&line));
    buf_release(&line);
}
