/* Profile files named on the command line. "-" is standard input, and a URL is fetched. */
#ifndef CMD_OPERAND_H
#define CMD_OPERAND_H
#include "ingest/file.h"
#include "pkg/sys/flags.h"

/* How messages name it, which is without the secrets of a URL. */
const char *operand_name(const char *path);

/* The base name up to its first dot, or the host of a URL. */
struct str operand_service(const char *path);

/* For a command's `check`: standard input can be read only once. */
bool operand_check_paths(const struct flag_list *paths, struct status *st);

/* Errors name the file. The sample types are spelled as they will be stored. Any thread. */
bool operand_read(const char *path, const struct format_options *options, struct format_result *out,
                  struct status *st);

/* The same through memory: the file's bytes are left in `bytes`. */
bool operand_read_whole(const char *path, struct buf *bytes, struct format_result *out,
                        struct status *st);

/* The content of a file, without its final line break. It lies in `text`. */
const char *operand_secret(const char *path, struct buf *text, struct status *st);

/* Both tell the user on standard error, if there is anything to tell. */
void operand_tell_notes(const char *path, const struct buf *notes);
void operand_tell_report(const struct ingest_report *report);
#endif
