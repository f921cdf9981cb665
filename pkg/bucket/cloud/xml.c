#include <expat.h>
#include <limits.h>

#include "pkg/bucket/cloud/document.h"

struct reader {
    XML_Parser parser;
    const char *root; /* NULL once it has been met */
    cloud_visitor *visit;
    void *arg;
    struct buf text;
    struct status *st;
    bool failed;
};

static void stop(struct reader *reader) {
    reader->failed = true;
    XML_StopParser(reader->parser, XML_FALSE);
}

static void on_start(void *arg, const char *name, const char **attributes) {
    struct reader *reader = arg;
    (void)attributes;
    if (reader->root && strcmp(name, reader->root) != 0) {
        status_set(reader->st, STATUS_UNAVAILABLE, "the reply is not a %s", reader->root);
        stop(reader);
    }
    reader->root = NULL;
    reader->text.len = 0;
}

static void on_text(void *arg, const char *text, int len) {
    buf_add(&((struct reader *)arg)->text, text, (size_t)len);
}

static void on_end(void *arg, const char *name) {
    struct reader *reader = arg;
    if (reader->failed)
        return;
    if (!buf_ok(&reader->text, reader->st) ||
        !reader->visit(reader->arg, name, buf_view(&reader->text), reader->st))
        stop(reader);
    reader->text.len = 0;
}

bool cloud_xml_read(struct str document, const char *root, cloud_visitor *visit, void *arg,
                    struct status *st) {
    struct reader reader = {XML_ParserCreate(NULL), root, visit, arg, .st = st};
    if (!reader.parser)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "out of memory for an XML parser");
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    /* S3 sends spaces while it works, which may come before the declaration. */
    document = str_slice(str_trim(document), 0, INT_MAX);
    bool ok = XML_Parse(reader.parser, document.ptr, (int)document.len, XML_TRUE) == XML_STATUS_OK;
    if (!ok && !reader.failed)
        status_set(st, STATUS_UNAVAILABLE, "the reply is not a whole %s: %s",
                   root ? root : "document", XML_ErrorString(XML_GetErrorCode(reader.parser)));
    XML_ParserFree(reader.parser);
    buf_release(&reader.text);
    return ok && !reader.failed;
}

void cloud_xml_escape(struct buf *out, const char *text) {
    for (; *text; text++) {
        if (strchr("<>&", *text))
            buf_printf(out, "&#%d;", *text);
        else
            buf_byte(out, *text);
    }
}
