#include "querier/analysis/rules/rulebook.h"

#include <inttypes.h>

#include "pkg/base/clock.h"
#include "pkg/base/cursor.h"
#include "pkg/base/hash.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LARGEST_NUMBER (INT64_C(1) << 48)
enum { NEW_ID_LENGTH = 10 };

static const struct document_kind kind = {"rules", RULEBOOK_MAX_RULES, 4 << 20};

static bool read_number(struct cursor *in, int64_t *out) {
    return cursor_size(in, out) && *out < LARGEST_NUMBER;
}

bool rulebook_decode(const struct document_entry *entry, struct arena *arena,
                     struct stored_rule *out, struct status *st) {
    struct cursor in = cursor_over(entry->value);
    *out = (struct stored_rule){.id = entry->key};
    bool ok = read_number(&in, &out->order) && read_number(&in, &out->generation) &&
              cursor_below(&in, RULEBOOK_MAX_VERSIONS + 1, &out->version_count) &&
              out->version_count;
    for (uint32_t i = 0; ok && i < out->version_count; i++) {
        struct rule_version *version = &out->versions[i];
        ok = read_number(&in, &version->since) && cursor_sized(&in, &version->bytes);
        if (ok && !rule_decode(version->bytes, arena, &version->rule, st))
            return false;
    }
    return ok ||
           status_fail(st, STATUS_DATA_LOSS, "the stored rule %.*s is damaged", STR_ARG(out->id));
}

static void encode(const struct stored_rule *stored, struct buf *out) {
    buf_varints(out, (uint64_t)stored->order, (uint64_t)stored->generation, stored->version_count);
    for (uint32_t i = 0; i < stored->version_count; i++) {
        buf_varint(out, (uint64_t)stored->versions[i].since);
        buf_sized(out, stored->versions[i].bytes);
    }
}

static int compare_ages(const void *a, const void *b) {
    return COMPARE(((const struct stored_rule *)a)->order, ((const struct stored_rule *)b)->order);
}

static bool decode_all(const struct document *document, struct rulebook *out, struct status *st) {
    out->len = document->len;
    out->at = arena_array(document->arena, out->len, sizeof *out->at, st);
    if (!out->at)
        return false;
    for (size_t i = 0; i < out->len; i++)
        if (!rulebook_decode(&document->at[i], document->arena, &out->at[i], st))
            return false;
    vec_sort(out->at, out->len, sizeof *out->at, compare_ages);
    return true;
}

bool rulebook_read(struct rulebook_place place, struct rulebook *out, struct status *st) {
    struct document document;
    return document_get(place.bucket, &kind, place.tenant, place.arena, &document, st) &&
           decode_all(&document, out, st);
}

static bool not_found(struct str id, struct status *st) {
    return status_fail(st, STATUS_NOT_FOUND, "there is no rule with the ID \"%.*s\"", STR_ARG(id));
}

bool rulebook_get(struct rulebook_place place, struct str id, struct stored_rule *out,
                  struct status *st) {
    struct document document;
    if (!document_get(place.bucket, &kind, place.tenant, place.arena, &document, st))
        return false;
    const struct document_entry *entry = document_find(&document, id);
    return entry ? rulebook_decode(entry, place.arena, out, st) : not_found(id, st);
}

static bool remove_rule(void *arg, struct document *document, struct status *st) {
    const struct str *id = arg;
    return document_remove(document, *id) || not_found(*id, st);
}

bool rulebook_delete(struct rulebook_place place, struct str id, struct status *st) {
    return document_change(place.bucket, &kind, place.tenant, place.arena, remove_rule, &id, st);
}

struct putting {
    struct str id, bytes;
    int64_t generation;
    struct stored_rule *out;
};

static bool find_replaced(const struct putting *p, const struct document *document,
                          struct stored_rule *out, struct status *st) {
    struct rulebook book;
    if (!decode_all(document, &book, st))
        return false;
    *out =
        (struct stored_rule){.id = p->id, .order = book.len ? book.at[book.len - 1].order + 1 : 0};
    for (size_t i = 0; i < book.len; i++)
        if (str_equal(book.at[i].id, p->id))
            *out = book.at[i];
    return !out->generation || out->generation == p->generation ||
           status_fail(st, STATUS_ALREADY_EXISTS,
                       "the rule %.*s has the generation %" PRId64 ", and not %" PRId64
                       "; read it again",
                       STR_ARG(p->id), out->generation, p->generation);
}

/* Saving a rule as it is does not disturb its metric. */
static void add_version(struct stored_rule *stored, struct str bytes) {
    struct rule_version *versions = stored->versions;
    int64_t since = clock_unix() / CLOCK_MILLISECOND;
    if (stored->version_count) {
        const struct rule_version *newest = &versions[stored->version_count - 1];
        if (str_equal(newest->bytes, bytes))
            return;
        since = since > newest->since ? since : newest->since + 1;
    }
    if (stored->version_count == RULEBOOK_MAX_VERSIONS)
        memmove(versions, versions + 1, --stored->version_count * sizeof *versions);
    versions[stored->version_count++] = (struct rule_version){since, .bytes = bytes};
}

static bool put_rule(void *arg, struct document *document, struct status *st) {
    const struct putting *p = arg;
    struct stored_rule stored;
    if (!find_replaced(p, document, &stored, st))
        return false;
    stored.generation++;
    add_version(&stored, p->bytes);
    struct buf bytes = {0};
    encode(&stored, &bytes);
    bool ok = document_set_copy(document, p->id, &bytes, st);
    buf_release(&bytes);
    return ok && rulebook_decode(document_find(document, p->id), document->arena, p->out, st);
}

static bool choose_id(struct str id, struct arena *arena, struct str *out, struct status *st) {
    struct str rest = id;
    (void)str_take_run(&rest, LETTERS, true);
    if (rest.len || id.len > RULEBOOK_MAX_ID)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "id \"%.*s\" must be of at most %d ASCII letters", STR_ARG(id),
                           RULEBOOK_MAX_ID);
    char letters[NEW_ID_LENGTH];
    hash_random(letters, sizeof letters);
    for (size_t i = 0; i < sizeof letters; i++)
        letters[i] = LETTERS[(unsigned char)letters[i] % STR(LETTERS).len];
    return arena_str(arena, id.len ? id : str_bytes(letters, sizeof letters), out, st);
}

bool rulebook_put(struct rulebook_place place, struct str id, int64_t generation,
                  const struct rule *rule, struct stored_rule *out, struct status *st) {
    struct putting putting = {.generation = generation, .out = out};
    if (generation < 0)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "generation must not be negative");
    if (!choose_id(id, place.arena, &putting.id, st) || !rule_check(rule, st))
        return false;
    struct buf bytes = {0};
    rule_encode(rule, &bytes);
    putting.bytes = buf_view(&bytes);
    bool ok = buf_ok(&bytes, st) && document_change(place.bucket, &kind, place.tenant, place.arena,
                                                    put_rule, &putting, st);
    buf_release(&bytes);
    return ok;
}
