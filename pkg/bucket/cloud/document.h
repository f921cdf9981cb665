/* The little that is needed of the servers' XML and JSON, both read as a run of named texts. */
#ifndef BUCKET_CLOUD_DOCUMENT_H
#define BUCKET_CLOUD_DOCUMENT_H
#include "pkg/base/buf.h"

/* `name` and `text` last for the call. */
typedef bool cloud_visitor(void *arg, const char *name, struct str text, struct status *st);

/* Visits the end of each element, with the text since the tag before. A document that is
 * malformed, cut short or not a `root` is STATUS_UNAVAILABLE. A `root` of NULL is any. */
bool cloud_xml_read(struct str document, const char *root, cloud_visitor *visit, void *arg,
                    struct status *st);

/* Visits each string and number, and with no text the end of each object. The name is the path
 * of keys, such as "items.size", in which arrays do not show. A document that is not one whole
 * object is STATUS_UNAVAILABLE, and no message repeats any of it. */
bool cloud_json_read(struct str document, cloud_visitor *visit, void *arg, struct status *st);

struct cloud_field {
    const char *name; /* NULL ends a list */
    char *into;
    size_t size;
    bool may_be_cut; /* otherwise a text that does not fit is passed over */
};
#define CLOUD_FIELD(name, array) \
    { (name), (array), sizeof(array), false }
#define CLOUD_PROSE(name, array) \
    { (name), (array), sizeof(array), true }

/* A visitor whose `arg` is a list of fields. It copies their texts, each with a NUL. */
cloud_visitor cloud_keep_fields;

/* As they read, with that visitor. A field that the document lacks is left as it was. */
#define cloud_xml_find(document, root, st, ...) \
    cloud_xml_read((document), (root), cloud_keep_fields, \
                   (struct cloud_field[]){__VA_ARGS__, {0}}, (st))
#define cloud_json_find(document, st, ...) \
    cloud_json_read((document), cloud_keep_fields, (struct cloud_field[]){__VA_ARGS__, {0}}, (st))

void cloud_xml_escape(struct buf *out, const char *text);

/* For what a server said, which may be shown on a terminal. */
void cloud_make_printable(char *text);
#endif
