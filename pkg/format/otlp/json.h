/* OTLP as JSON. It is rewritten as protobuf, so that one reader serves both. */
#ifndef FORMAT_OTLP_JSON_H
#define FORMAT_OTLP_JSON_H
#include "pkg/base/buf.h"

/* Appends the export request to `out`. Fields that fornax does not use are left out. */
bool otlp_json_to_protobuf(struct str json, struct buf *out, struct status *st);
#endif
