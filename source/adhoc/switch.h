/* A source that gives an upload to a selection that asks for LABEL_UPLOAD by its ID, and leaves
 * every other selection to the source of the series. So each query works on an upload, and none
 * meets one by chance. */
#ifndef SOURCE_ADHOC_SWITCH_H
#define SOURCE_ADHOC_SWITCH_H
#include "source/adhoc/shelf.h"

struct adhoc_switch { /* everything is borrowed */
    struct source source;
    struct source *series;
    struct adhoc_shelf *shelf;
};

void adhoc_switch_init(struct adhoc_switch *out, struct source *series, struct adhoc_shelf *shelf);
#endif
