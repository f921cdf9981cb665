// The only C++ in the program: RE2 has no C interface.
#include <re2/re2.h>

#include <memory>
#include <new>

extern "C" {
#include "pkg/base/regex.h"
}

struct regex : RE2 {
    using RE2::RE2;
};

struct regex *regex_new(const char *pattern, size_t len, struct status *st) {
    if (len > REGEX_MAX_PATTERN) {
        status_set(st, STATUS_INVALID_ARGUMENT,
                   "a regular expression of %zu bytes is over the limit of %d", len,
                   REGEX_MAX_PATTERN);
        return nullptr;
    }
    try {
        RE2::Options options;
        options.set_log_errors(false);
        options.set_dot_nl(true);
        options.set_never_capture(true);
        options.set_max_mem(4 << 20);
        auto compiled = std::make_unique<regex>(re2::StringPiece(pattern, len), options);
        if (compiled->ok())
            return compiled.release();
        status_set(st, STATUS_INVALID_ARGUMENT, "bad regular expression: %.200s",
                   compiled->error().c_str());
    } catch (const std::bad_alloc &) {
        status_set(st, STATUS_RESOURCE_EXHAUSTED, "out of memory for a regular expression");
    }
    return nullptr;
}

bool regex_matches_whole(const struct regex *regex, const char *text, size_t len) {
    return RE2::FullMatch(re2::StringPiece(text, len), *regex);
}

bool regex_matches_part(const struct regex *regex, const char *text, size_t len) {
    return RE2::PartialMatch(re2::StringPiece(text, len), *regex);
}

void regex_free(struct regex *regex) {
    delete regex;
}
