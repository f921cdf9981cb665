/* Finding the n-th largest of many values, in linear time whatever their order. */
#ifndef GRAPH_SELECT_H
#define GRAPH_SELECT_H
#include <stddef.h>
#include <stdint.h>

#include "pkg/base/status.h"

/* The values are not negative, and `n` is from 1 to `count`. */
bool select_nth_largest(const int64_t *values, size_t count, size_t n, int64_t *out,
                        struct status *st);
#endif
