/* Counting what is shown by addresses, for want of the files that would name them. */
#ifndef GRAPH_UNNAMED_H
#define GRAPH_UNNAMED_H
#include "pkg/model/coverage.h"
#include "pkg/model/merged_profile.h"
#include "pkg/model/tree.h"

void unnamed_add_file(struct unnamed *unnamed, struct str name);

/* Each adds to `out`. An address that is in no known file does not count. */
bool unnamed_add(struct unnamed *out, const struct unnamed *more, struct status *st);
bool unnamed_of_tree(struct unnamed *out, const struct tree *tree, struct status *st);
bool unnamed_of_profile(struct unnamed *out, const struct merged_profile *merged,
                        struct status *st);
#endif
