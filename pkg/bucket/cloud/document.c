#include "pkg/bucket/cloud/document.h"

bool cloud_keep_fields(void *arg, const char *name, struct str text, struct status *st) {
    (void)st;
    for (const struct cloud_field *field = arg; field->name; field++) {
        struct str kept = str_slice(text, 0, field->size - 1);
        if (strcmp(name, field->name) != 0 || !kept.len)
            continue;
        if (kept.len == text.len || field->may_be_cut) {
            memcpy(field->into, kept.ptr, kept.len);
            field->into[kept.len] = '\0';
        }
    }
    return true;
}

void cloud_make_printable(char *text) {
    for (; *text; text++) {
        if (*text == '\r' || *text == '\n')
            *text = ' ';
        else if (*text < ' ' || *text > '~')
            *text = '?';
    }
}
