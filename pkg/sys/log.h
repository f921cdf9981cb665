/* The server's log: one structured line an event, on standard error. Any thread.
 *
 *     log_warn("push refused", LOG_TEXT("service", name), LOG_NUMBER("bytes", size));
 *
 * The message is a constant; whatever varies goes in a field, and is escaped. */
#ifndef SYS_LOG_H
#define SYS_LOG_H
#include <stdatomic.h>

#include "pkg/base/str.h"

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARN, LOG_LEVEL_ERROR, LOG_LEVEL_OFF };
enum log_format { LOG_FORMAT_LOGFMT, LOG_FORMAT_JSON };

/* Before any thread starts. The default is info, as logfmt. */
void log_configure(enum log_level least, enum log_format format);

struct log_field {
    const char *key;
    struct str text;
    int64_t number;
    bool is_number;
};

#define LOG_STR(name, value) ((struct log_field){.key = (name), .text = (value)})
#define LOG_TEXT(name, value) LOG_STR(name, str_from(value))
#define LOG_NUMBER(name, value) \
    ((struct log_field){.key = (name), .number = (int64_t)(value), .is_number = true})

/* `fields` ends with one whose key is NULL. */
void log_write(enum log_level level, const char *message, const struct log_field *fields);

#define LOG_AT(level, message, ...) log_write(level, message, (struct log_field[]){__VA_ARGS__})
#define log_debug(...) LOG_AT(LOG_LEVEL_DEBUG, __VA_ARGS__, {0})
#define log_info(...) LOG_AT(LOG_LEVEL_INFO, __VA_ARGS__, {0})
#define log_warn(...) LOG_AT(LOG_LEVEL_WARN, __VA_ARGS__, {0})
#define log_error(...) LOG_AT(LOG_LEVEL_ERROR, __VA_ARGS__, {0})

/* Bounds the lines that others can cause: true for a burst of 20, then once a second. {0} is ready.
 */
struct log_limit {
    atomic_int_fast64_t paid_until;
};
bool log_allowed(struct log_limit *limit);
#endif
