/* Copies of keys, such as those of a listing, as bucket_delete_many takes them. */
#ifndef BUCKET_KEY_LIST_H
#define BUCKET_KEY_LIST_H
#include "pkg/base/arena.h"
#include "pkg/base/vec.h"

struct key_list { /* {0} is empty */
    VEC_OF(const char *);
    struct arena text;
};

static inline bool key_list_add(struct key_list *keys, const char *key, struct status *st) {
    const char *copy = arena_text(&keys->text, str_from(key), st);
    return copy && vec_push(keys, copy, st);
}

static inline void key_list_release(struct key_list *keys) {
    vec_release(keys);
    arena_release(&keys->text);
}
#endif
