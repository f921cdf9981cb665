#include "cmd/report/verdict.h"

#include <math.h>

#include "cmd/command.h"
#include "pkg/codec/json.h"
#include "pkg/format/api_json/members.h"
#include "pkg/format/units.h"
#include "pkg/sys/terminal.h"

static const char *const outcomes[] = {[GATE_PASS] = "PASS",
                                       [GATE_UNSURE] = "UNSURE",
                                       [GATE_UNKNOWN] = "UNKNOWN",
                                       [GATE_FAIL] = "FAIL"};

static int64_t whole_number(double value) {
    return value < 0x1p63 ? llround(value) : INT64_MAX;
}

static struct units_text count_of(double value) {
    return units_format(STR(""), whole_number(value));
}

static void write_side(struct str unit, const struct gate_verdict *verdict,
                       const struct gate_cause *cause, enum gate_side side, struct buf *out) {
    int64_t value = whole_number(cause->values[side]);
    buf_printf(out, "%s (%s)", units_format(unit, value).text,
               units_percent(value, whole_number(verdict->totals[side])).text);
}

static void write_cause(struct str unit, const struct gate_verdict *verdict,
                        const struct gate_cause *cause, struct buf *out) {
    buf_printf(out, "%s: ", outcomes[verdict->outcome]);
    terminal_write(out, cause->name.len ? cause->name : STR("the program"));
    buf_text(out, cause->is_new    ? " is new, and adds"
                  : cause->is_self ? " itself grew by"
                                   : " grew by");
    buf_printf(out, " %.1f%% of the whole", 100 * cause->growth);
    if (verdict->has_suspect)
        buf_printf(out, ", but noise alone can make %.1f%%", 100 * cause->margin);
    else if (!verdict->is_exact)
        buf_printf(out, " (margin %.1f%%)", 100 * cause->margin);
    buf_text(out, ": ");
    write_side(unit, verdict, cause, GATE_OLD, out);
    buf_text(out, " before, ");
    write_side(unit, verdict, cause, GATE_NEW, out);
    buf_text(out, " after");
    for (size_t i = 0; i < cause->caller_count; i++) {
        buf_text(out, i ? " < " : "; called by ");
        terminal_write(out, cause->callers[i]);
    }
    buf_byte(out, '\n');
}

static void write_runs(struct str unit, const struct gate_verdict *verdict, struct buf *out) {
    if (verdict->is_exact) {
        buf_printf(out,
                   "Before: %s; after: %s. The counts are taken as exact, since they are too "
                   "round or too alike to be samples\n",
                   count_of(verdict->totals[GATE_OLD]).text,
                   count_of(verdict->totals[GATE_NEW]).text);
        return;
    }
    for (int side = 0; side < GATE_SIDES; side++)
        buf_printf(out, "%s: %zu run%s of %s, %s samples in all%s",
                   side == GATE_OLD ? "Before" : "after", verdict->runs[side],
                   verdict->runs[side] == 1 ? "" : "s",
                   units_format(unit, whole_number(verdict->totals[side])).text,
                   count_of(verdict->samples[side]).text, side == GATE_OLD ? "; " : "\n");
}

void verdict_write(const struct gate_question *question, const struct gate_verdict *verdict,
                   struct buf *out) {
    struct str unit = question->runs->type->unit;
    for (size_t i = 0; i < verdict->cause_count; i++)
        write_cause(unit, verdict, &verdict->causes[i], out);
    if (verdict->has_suspect)
        write_cause(unit, verdict, &verdict->suspect, out);
    else if (verdict->outcome != GATE_FAIL)
        buf_printf(
            out, "%s: no function %s by more than %g%% of the whole\n", outcomes[verdict->outcome],
            verdict->outcome == GATE_PASS ? "grew" : "was seen to grow", 100 * question->threshold);
    write_runs(unit, verdict, out);
}

static void write_json_cause(const struct gate_cause *cause, struct buf *out) {
    member_key(out, "name");
    json_write_string(out, cause->name);
    member_double(out, "growth", cause->growth);
    member_double(out, "margin", cause->margin);
    member_value(out, cause->is_self ? "self" : "total", whole_number(cause->values[GATE_NEW]));
    member_value(out, cause->is_self ? "baselineSelf" : "baselineTotal",
                 whole_number(cause->values[GATE_OLD]));
    member_flag(out, "isNew", cause->is_new);
    member_flag(out, "isUniform", cause->is_uniform);
    for (size_t i = 0; i < cause->caller_count; i++) {
        member_open_item(out, "callers", i);
        member_text(out, "name", cause->callers[i]);
        member_close_item(out, i, cause->caller_count);
    }
}

void verdict_write_json(const struct gate_question *question, const struct gate_verdict *verdict,
                        struct buf *out) {
    buf_byte(out, '{');
    member_text(out, "verdict", str_from(outcomes[verdict->outcome]));
    for (size_t i = 0; i < verdict->cause_count; i++) {
        member_open_item(out, "functions", i);
        write_json_cause(&verdict->causes[i], out);
        member_close_item(out, i, verdict->cause_count);
    }
    if (verdict->has_suspect) {
        member_key(out, "suspect");
        buf_byte(out, '{');
        write_json_cause(&verdict->suspect, out);
        buf_byte(out, '}');
    }
    member_flag(out, "isExact", verdict->is_exact);
    member_double(out, "threshold", question->threshold);
    if (isinf(verdict->resolution))
        member_text(out, "resolution", STR("Infinity")); /* as proto3 writes it */
    else
        member_double(out, "resolution", verdict->resolution);
    member_double(out, "unjudgedGrowth", verdict->unjudged_growth);
    member_value(out, "total", whole_number(verdict->totals[GATE_NEW]));
    member_value(out, "baselineTotal", whole_number(verdict->totals[GATE_OLD]));
    member_value(out, "samples", whole_number(verdict->samples[GATE_NEW]));
    member_value(out, "baselineSamples", whole_number(verdict->samples[GATE_OLD]));
    member_index(out, "runs", (uint32_t)verdict->runs[GATE_NEW]);
    member_index(out, "baselineRuns", (uint32_t)verdict->runs[GATE_OLD]);
    buf_text(out, "}\n");
}

static void warn_of_resolution(const struct gate_verdict *verdict) {
    struct str name = verdict->hardest.len ? verdict->hardest : STR("the program");
    if (isinf(verdict->resolution))
        command_note("cannot tell whether %.*s grew, as too little else ran to measure it against; "
                     "give several runs a side that do a fixed amount of work, and --divisor none",
                     STR_ARG(name));
    else
        command_note("too few samples, or too much noise, to be sure: in %.*s a growth of up to "
                     "%.1f%% of the whole could go unseen; give longer runs, or more",
                     STR_ARG(name), 100 * verdict->resolution);
}

void verdict_warn(const struct gate_verdict *verdict) {
    if (verdict->has_suspect)
        command_note(
            "the values are taken for samples, and with no change at all a count of N "
            "varies by the square root of N or more; four times the runs halve that noise");
    if (verdict->outcome != GATE_FAIL && verdict->is_coarse)
        warn_of_resolution(verdict);
    if (verdict->unjudged_growth > 0 && !(verdict->has_suspect && verdict->outcome == GATE_UNSURE))
        command_note(
            "the total grew by %.1f%%%s. These runs cannot tell that from a slower machine "
            "or a longer run: give more a side, --divisor none to trust the totals, or "
            "--divisor share to ignore them",
            100 * verdict->unjudged_growth, verdict->cause_count ? " besides" : "");
    if (verdict->rival.len)
        command_note(
            "the shares would be the same if %.*s had become cheaper instead; runs that do "
            "a fixed amount of work tell the two apart",
            STR_ARG(verdict->rival));
    for (size_t i = 0; i < verdict->cause_count; i++)
        if (verdict->causes[i].is_uniform)
            command_note(
                "the total grew, and no share clearly did. If the sides differ in machine or in "
                "length, or ran for a fixed time, give --divisor share");
}
