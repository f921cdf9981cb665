/* Names inside Graphviz's quoted strings, where they stay text, and short enough to draw. */
#ifndef FORMAT_DOT_TEXT_H
#define FORMAT_DOT_TEXT_H
#include "pkg/base/buf.h"

/* For a label, as it is. */
void dot_text_plain(struct buf *out, struct str text);

/* For a label: a function without the directories of its package, in a few short lines. */
void dot_text_function(struct buf *out, struct str name);

/* For a tooltip, which Graphviz reads by other rules. */
void dot_text_tooltip(struct buf *out, struct str text);
#endif
