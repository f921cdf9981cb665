#include "pkg/format/common/foreign.h"

#include "pkg/format/common/document.h"
#include "pkg/format/common/lines.h"
#include "pkg/format/common/text.h"

#define SIGNATURE(prefix, what) \
    { prefix, sizeof(prefix) - 1, what }
#define A_PICTURE "an SVG, HTML or XML document; give the profile that it was drawn from"

static const struct {
    const char *prefix;
    size_t len;
    const char *what;
} signatures[] = {
    SIGNATURE("PERFILE2", "perf's binary data; turn it into text with `perf script`"),
    SIGNATURE("\177ELF", "a program, not a profile"),
    SIGNATURE("\x89PNG", "a PNG image, not a profile"),
    SIGNATURE("%PDF-", "a PDF document, not a profile"),
    SIGNATURE("PK\3\4", "a zip archive; unpack it first"),
    SIGNATURE("\x28\xb5\x2f\xfd", "compressed with zstd; decompress it first"),
    SIGNATURE("\3757zXZ", "compressed with xz; decompress it first"),
    SIGNATURE("BZh91AY", "compressed with bzip2; decompress it first"),
    SIGNATURE("\x1f\x8b", "compressed with gzip too many times"),
    SIGNATURE("hdrb", "a GHC event log; run the program with +RTS -P or -pj"),
    SIGNATURE("JOB \"", "a GHC heap profile; run the program with +RTS -P or -pj"),
    SIGNATURE("JAVA PROFILE 1.0", "a Java heap dump, not a profile"),
    SIGNATURE("version https://git-lfs", "a Git LFS pointer; fetch the file with `git lfs pull`"),
    SIGNATURE("<?xml", A_PICTURE),
    SIGNATURE("<svg", A_PICTURE),
    SIGNATURE("<html", A_PICTURE),
    SIGNATURE("<!DOCTYPE", A_PICTURE),
    SIGNATURE("<!doctype", A_PICTURE),
};

const char *foreign_signature(struct str bytes) {
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (str_has_prefix(bytes, str_bytes(signatures[i].prefix, signatures[i].len)))
            return signatures[i].what;
    return NULL;
}

static bool refuse_as(const char *what, struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "unsupported format: this is %s", what);
}

static bool refuse_json(struct str text, struct status *st) {
    if (text.ptr[0] == '[')
        return refuse_as("a JSON array, such as a Chrome trace; save a .cpuprofile instead", st);
    if (document_has_key(text, "traceEvents"))
        return refuse_as("a Chrome trace; save a .cpuprofile instead", st);
    if (document_has_key(text, "snapshot"))
        return refuse_as("a V8 heap snapshot, not a profile", st);
    if (document_has_key(text, "meta") && document_has_key(text, "threads"))
        return refuse_as("a Firefox Profiler file", st);
    return refuse_as("JSON, but not from GHC, speedscope, Pyroscope or V8's CPU profiler", st);
}

static bool refuse_text(struct str text, struct status *st) {
    const char *what = foreign_text(text);
    if (what)
        return refuse_as(what, st);
    struct lines lines = lines_over(text);
    for (struct str line; lines_next(&lines, &line);)
        if (line.len && line.ptr[0] != '#')
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "unknown format: not a GHC report or perf script output, and too "
                               "few lines are like \"main;work 12\", as folded stacks are; it "
                               "starts at line %zu with \"%.*s\". If it is folded or perf text all "
                               "the same, give --input-format to `fornax convert`, or send folded "
                               "text to /ingest with format=folded",
                               lines.number, STR_ARG(line));
    return status_fail(st, STATUS_INVALID_ARGUMENT, "no samples: the input has only comments");
}

bool foreign_refuse(struct str bytes, struct status *st) {
    const char *what = foreign_signature(bytes);
    struct str text = str_trim(bytes);
    if (what)
        return refuse_as(what, st);
    if (!text.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the input is empty");
    if (text_is_binary(bytes))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "unknown format: binary, but not pprof, JFR, OTLP, nflxprofile, "
                           "gperftools or a Pyroscope tree");
    if (!document_detect(text))
        return refuse_text(bytes, st);
    /* Bad syntax is reported first, as the keys that tell the format may be cut off. */
    if (text.ptr[0] != '[' && !document_check(bytes, st))
        return false;
    return refuse_json(text, st);
}
