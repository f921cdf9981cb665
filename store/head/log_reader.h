/* Bringing copies of logs in an object store up to date.
 *
 * It goes in rounds, each one batch of requests for all the logs. A copy that is far behind asks
 * for recaps, and then for the single groups after the last of them. While all that it asked for is
 * there, it asks for more at a time. */
#ifndef STORE_HEAD_LOG_READER_H
#define STORE_HEAD_LOG_READER_H
#include "store/head/headlog.h"

/* As the `follow` of a log. */
bool log_reader_run(struct fetcher fetcher, struct head *const *heads, size_t count,
                    enum log_depth depth, struct status *st);

/* Says that the log has an object of that number. So an absent group before it is damage. */
void log_reader_note_object(struct head *head, uint32_t number);
#endif
