/* The gate's verdict, for people and for scripts. */
#ifndef REPORT_VERDICT_H
#define REPORT_VERDICT_H
#include "querier/analysis/gate/gate.h"

/* A line for each cause, or one that says why it passed; then what it rests on. */
void verdict_write(const struct gate_question *question, const struct gate_verdict *verdict,
                   struct buf *out);
void verdict_write_json(const struct gate_question *question, const struct gate_verdict *verdict,
                        struct buf *out);

/* Tells on standard error what it could not see, or could not tell apart. */
void verdict_warn(const struct gate_verdict *verdict);
#endif
