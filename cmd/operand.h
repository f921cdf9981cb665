/* Profile files named on the command line. "-" is standard input, and a URL is fetched. */
#ifndef CMD_OPERAND_H
#define CMD_OPERAND_H
#include "ingest/ingest.h"
#include "pkg/sys/flags.h"

/* How messages name it, which is without the secrets of a URL. */
const char *operand_name(const char *path);

/* The base name up to its first dot, or the host of a URL. */
struct str operand_service(const char *path);

/* Whether it has a service of its own, which wins over that one. */
bool operand_names_service(const struct profile *profile);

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

/* Stores the profiles of `file` under that service. They count also if they are there already. With
 * `only_type`, the other sample types are left out. */
bool operand_store(const struct ingester *ingester, struct str tenant, struct str service,
                   struct str only_type, struct format_result *file, struct ingest_report *report,
                   struct status *st);

/* Both tell the user on standard error, if there is anything to tell. */
void operand_tell_notes(const char *path, const struct buf *notes);
void operand_tell_report(const struct ingest_report *report);
#endif
