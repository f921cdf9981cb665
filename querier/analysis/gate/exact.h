/* Tells counts that were written by hand, or counted exactly, from those of a sampler. */
#ifndef GATE_EXACT_H
#define GATE_EXACT_H
#include "querier/analysis/gate/trial.h"

/* Whether two runs of plain counts are rounder, or more alike, than sampling would leave them. The
 * trial has been read whole. */
bool exact_counts(const struct trial *trial);
#endif
