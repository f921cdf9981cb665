/* One Profile message, with its samples. */
#ifndef FORMAT_OTLP_SAMPLES_H
#define FORMAT_OTLP_SAMPLES_H
#include "pkg/format/otlp/dictionary.h"

#define OTLP_SERVICE_KEY "service.name"
#define OTLP_CPU_NAME "process_cpu"

/* What a profile inherits from its resource and scope. */
struct otlp_origin {
    struct str service;
    struct labels attributes; /* the first of a name wins */
};

/* Appends a profile for the origin's service, even if it gets no samples, and one for each other
 * service that a sample names. */
bool otlp_read_profile(struct otlp_dictionary *dictionary, const struct otlp_origin *origin,
                       struct str bytes, struct profile_list *out, struct status *st);
#endif
