/* Works an object store for the tests: bucket_driver URL TIMEOUT_MS [MODE]
 *
 * MODE is read-only, querier (which writes without a check at the start) or metadata.
 *
 * Opening, and then each line of input, is answered by a line: "ok RESULT" or "CODE MESSAGE".
 * An object of `size` bytes holds, at each offset, that offset modulo 251. */
#include <inttypes.h>
#include <stdio.h>

#include "pkg/base/clock.h"
#include "pkg/base/mem.h"
#include "pkg/bucket/bucket.h"

enum { MAX_WORDS = 256 };

struct command {
    struct bucket *bucket;
    const char *words[MAX_WORDS + 1]; /* the name, the key, then the arguments */
    size_t count;
    struct buf result;
};

static uint64_t number(const char *text) {
    uint64_t value;
    return str_to_u64(str_from(text), &value) ? value : 0;
}

/* get KEY: the version, then the content. */
static bool run_get(struct command *command, struct status *st) {
    struct buf content = {0};
    struct bucket_version version;
    bool ok = bucket_get(command->bucket, command->words[1], &content, &version, st);
    if (ok)
        buf_printf(&command->result, "%s %s", version.text, buf_terminated(&content));
    buf_release(&content);
    return ok;
}

/* put KEY CONTENT [VERSION]: the new version. */
static bool run_put(struct command *command, struct status *st) {
    struct bucket_version version = {0};
    const char *expected = command->words[3];
    (void)snprintf(version.text, sizeof version.text, "%s", expected ? expected : "");
    bool ok = bucket_put(command->bucket, command->words[1], str_from(command->words[2]),
                         expected ? &version : NULL, &version, st);
    buf_text(&command->result, version.text);
    return ok;
}

/* upload KEY SIZE [abandon] */
static bool run_upload(struct command *command, struct status *st) {
    uint8_t pattern[251 * 64];
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (uint8_t)(i % 251);
    struct bucket_upload *upload = bucket_upload_new(command->bucket, command->words[1], st);
    bool ok = upload != NULL;
    for (size_t left = number(command->words[2]); ok && left;) {
        struct str piece = str_slice(str_bytes(pattern, sizeof pattern), 0, left);
        ok = bucket_upload_write(upload, piece, st);
        left -= piece.len;
    }
    ok = ok && (command->words[3] || bucket_upload_finish(upload, st));
    bucket_upload_free(upload);
    return ok;
}

/* read KEY OFFSET LENGTH...: how many bytes differ from the pattern. */
static bool run_read(struct command *command, struct status *st) {
    struct bucket_range ranges[MAX_WORDS / 2];
    size_t count = 0, wrong = 0;
    bool ok = true;
    for (size_t i = 2; ok && i + 1 < command->count; i += 2) {
        size_t len = number(command->words[i + 1]);
        ranges[count] =
            (struct bucket_range){number(command->words[i]), len, mem_array(len, 1, st)};
        ok = ranges[count++].into != NULL;
    }
    ok = ok && bucket_read(command->bucket, command->words[1], ranges, count, st);
    for (const struct bucket_range *range = ranges; range < ranges + count; range++) {
        for (size_t i = 0; ok && i < range->len; i++)
            wrong += ((const uint8_t *)range->into)[i] != (range->offset + i) % 251;
        mem_free(range->into);
    }
    buf_u64(&command->result, wrong);
    return ok;
}

static bool add_entry(void *result, const struct bucket_entry *entry, struct status *st) {
    buf_printf(result, "%s:%" PRIu64 ":%" PRId64 " ", entry->key, entry->size,
               entry->modified / CLOCK_SECOND);
    return buf_ok(result, st);
}

/* list PREFIX [AFTER]: KEY:SIZE:SECONDS for each object. */
static bool run_list(struct command *command, struct status *st) {
    const char *after = command->words[2] ? command->words[2] : "";
    return bucket_list_after(command->bucket, command->words[1], after, add_entry, &command->result,
                             st);
}

static bool add_folder(void *result, const char *folder, struct status *st) {
    buf_printf(result, "%s ", folder);
    return buf_ok(result, st);
}

/* folders PREFIX */
static bool run_folders(struct command *command, struct status *st) {
    return bucket_list_folders(command->bucket, command->words[1], add_folder, &command->result,
                               st);
}

static bool run_delete(struct command *command, struct status *st) {
    return bucket_delete(command->bucket, command->words[1], st);
}

/* refresh KEY VERSION: the version, then the content if it has changed. */
static bool run_refresh(struct command *command, struct status *st) {
    struct buf content = {0};
    struct bucket_version version;
    bool changed;
    (void)snprintf(version.text, sizeof version.text, "%s", command->words[2]);
    bool ok =
        bucket_get_if_changed(command->bucket, command->words[1], &content, &version, &changed, st);
    buf_printf(&command->result, "%s %s", version.text,
               changed ? buf_terminated(&content) : "unchanged");
    buf_release(&content);
    return ok;
}

/* The keys of a command that goes on with PREFIX COUNT: PREFIX0, PREFIX1 and so on. */
static const char **numbered_keys(const struct command *command, size_t *count, struct status *st) {
    enum { KEY_SIZE = BUCKET_MAX_KEY + 1 };
    *count = number(command->words[2]);
    const char **keys = mem_array(*count, sizeof *keys + KEY_SIZE, st);
    for (size_t i = 0; keys && i < *count; i++) {
        char *key = (char *)(keys + *count) + i * KEY_SIZE;
        (void)snprintf(key, KEY_SIZE, "%s%zu", command->words[1], i);
        keys[i] = key;
    }
    return keys;
}

/* get-many PREFIX COUNT LIMIT: how many were found, then their bytes in all. */
static bool run_get_many(struct command *command, struct status *st) {
    size_t count, found = 0, bytes = 0;
    const char **keys = numbered_keys(command, &count, st);
    struct bucket_getting *gettings = mem_array(count, sizeof *gettings, st);
    struct buf *outs = mem_array(count, sizeof *outs, st);
    bool is_ready = keys && gettings && outs;
    for (size_t i = 0; is_ready && i < count; i++)
        gettings[i] = (struct bucket_getting){keys[i], number(command->words[3]), .out = &outs[i]};
    bool ok = is_ready && bucket_get_many(command->bucket, gettings, count, st);
    for (size_t i = 0; is_ready && i < count; i++) {
        found += gettings[i].found;
        bytes += outs[i].len;
        buf_release(&outs[i]);
    }
    buf_printf(&command->result, "%zu %zu", found, bytes);
    mem_free(outs);
    mem_free(gettings);
    mem_free(keys);
    return ok;
}

/* delete-many PREFIX COUNT */
static bool run_delete_many(struct command *command, struct status *st) {
    size_t count;
    const char **keys = numbered_keys(command, &count, st);
    bool ok = keys && bucket_delete_many(command->bucket, keys, count, st);
    mem_free(keys);
    return ok;
}

static bool run(struct command *command, char *line, struct status *st) {
    static const struct {
        const char *name;
        bool (*run)(struct command *command, struct status *st);
    } commands[] = {
        {"get", run_get},         {"put", run_put},           {"upload", run_upload},
        {"read", run_read},       {"list", run_list},         {"delete", run_delete},
        {"refresh", run_refresh}, {"get-many", run_get_many}, {"delete-many", run_delete_many},
        {"folders", run_folders}};
    for (char *word; command->count < MAX_WORDS && (word = strtok_r(line, " \n", &line));)
        command->words[command->count++] = word;
    for (size_t i = 0; command->count >= 2 && i < COUNT_OF(commands); i++)
        if (strcmp(command->words[0], commands[i].name) == 0)
            return commands[i].run(command, st);
    return status_fail(st, STATUS_UNIMPLEMENTED, "no such command");
}

static bool answer(bool ok, const char *result, const struct status *st) {
    printf("%s %s\n", status_code_name(ok ? STATUS_OK : st->code), ok ? result : st->message);
    return fflush(stdout) == 0;
}

int main(int argc, char **argv) {
    if (argc < 3)
        return 2;
    struct status st;
    struct str mode = str_from(argv[3]);
    struct bucket_remote_options options = {
        (int64_t)number(argv[2]) * CLOCK_MILLISECOND, .is_foreign = str_is(mode, "read-only"),
        .read_only = str_is(mode, "querier"), .may_ask_metadata = str_is(mode, "metadata")};
    struct bucket *bucket = bucket_open_remote(argv[1], &options, &st);
    bool going = answer(bucket != NULL, "", &st) && bucket;
    for (char line[8192]; going && fgets(line, sizeof line, stdin);) {
        struct command command = {.bucket = bucket};
        bool ok = run(&command, line, &st);
        going = answer(ok, buf_terminated(&command.result), &st);
        buf_release(&command.result);
    }
    bucket_close(bucket);
    return 0;
}
