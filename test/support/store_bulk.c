#include "test/support/store_bulk.h"

#include "querier/engine/merge.h"
#include "store/read/partition.h"

#include <stdio.h>

enum { WORD = 16 };

static uint32_t at_least_one(uint32_t count) {
    return count ? count : 1;
}

static struct str spell(uint64_t seed, uint32_t words, struct buf *out) {
    out->len = 0;
    while (words--) {
        uint64_t bits = hash_next(&seed);
        char word[WORD];
        for (size_t i = 0; i < WORD; i++, bits >>= 4)
            word[i] = "0123456789abcdef"[bits & 15];
        buf_add(out, word, WORD);
    }
    assert_ok(buf_ok(out, ST));
    return buf_view(out);
}

static struct str name_of(const struct bulk *bulk, uint32_t i, struct buf *out) {
    return spell(hash_u64(bulk->first_stack + i), at_least_one(bulk->name_words), out);
}

static int64_t value_of(const struct bulk *bulk, uint32_t i) {
    return 1 + (int64_t)(hash_u64(hash_u64((uint64_t)bulk->time + bulk->service) + i) >> 24);
}

uint64_t bulk_digest(struct bulk bulk) {
    struct buf name = {0};
    uint64_t digest = 0;
    for (uint32_t i = 0; i < at_least_one(bulk.stacks); i++)
        digest += hash_checksum(name_of(&bulk, i, &name)) * (uint64_t)value_of(&bulk, i);
    buf_release(&name);
    return digest * at_least_one(bulk.pods);
}

static struct profile *make_profile(const struct bulk *bulk, struct ids *samples) {
    struct profile *profile = profile_new(ST);
    struct buf name = {0};
    assert_ok(profile && profile_add_type(profile, STR("cpu"), STR(""), ST));
    for (uint32_t i = 0, location; i < at_least_one(bulk->stacks); i++) {
        struct profile_frame frame = {.name = name_of(bulk, i, &name)};
        struct sample sample = {0};
        assert_ok(profile_add_frame(profile, &frame, &location, ST) &&
                  profile_add_stack(profile, &location, 1, &sample, ST) &&
                  profile_add_sample(profile, sample, &(int64_t){value_of(bulk, i)}, ST) &&
                  vec_push(samples, i, ST));
    }
    buf_release(&name);
    return profile;
}

static struct labels make_labels(const struct bulk *bulk, uint32_t pod, struct arena *arena) {
    struct label *labels = arena_array(arena, 3, sizeof *labels, ST);
    struct buf name = {0};
    char service[WORD];
    (void)snprintf(service, sizeof service, "s%04u", bulk->service);
    assert_ok(labels);
    labels[0] = (struct label){STR(LABEL_PROFILE_TYPE), STR("cpu")};
    labels[1].name = STR("pod");
    labels[2].name = STR(LABEL_SERVICE);
    assert_ok(arena_str(arena, spell(hash_u64(pod), 4, &name), &labels[1].value, ST) &&
              arena_str(arena, str_from(service), &labels[2].value, ST));
    buf_release(&name);
    return (struct labels){labels, 3};
}

uint64_t bulk_push(struct store *store, struct bulk bulk) {
    struct arena arena = {0};
    struct ids samples = {0};
    struct profile *profile = make_profile(&bulk, &samples);
    uint32_t pods = at_least_one(bulk.pods);
    struct store_row *rows = arena_array(&arena, pods, sizeof *rows, ST);
    assert_ok(rows);
    for (uint32_t pod = 0; pod < pods; pod++)
        rows[pod] = (struct store_row){make_labels(&bulk, pod, &arena), BULK_START + bulk.time,
                                       .samples = samples.at, .sample_count = samples.len};
    uint64_t digest = bulk_digest(bulk);
    struct store_profile input = {profile, hash_digest(str_bytes(&digest, sizeof digest)),
                                  .rows = rows, .row_count = pods};
    assert_ok(store_write(store, STR(BULK_TENANT), &input, 1, ST));
    profile_free(profile);
    vec_release(&samples);
    arena_release(&arena);
    return digest;
}

struct reading {
    const struct selection *selection;
    uint64_t digest;
};

static bool digest_tree(void *arg, const struct reader *reader, struct status *st) {
    struct reading *r = arg;
    struct tree *tree = merge_tree(reader, r->selection, TREE_BY_NAME, st);
    if (!tree)
        return false;
    for (uint32_t i = 1; i < tree->count; i++)
        r->digest += hash_checksum(tree->frames[tree->frame[i]].name) * (uint64_t)tree->self[i];
    tree_free(tree);
    return true;
}

bool bulk_read(const struct querier *querier, const struct selection *selection, uint64_t *digest,
               struct status *st) {
    struct reading reading = {.selection = selection};
    bool ok = read_run(querier, NULL, digest_tree, &reading, st);
    *digest = reading.digest;
    return ok;
}

void bulk_check(const struct querier *querier, uint64_t digest) {
    uint64_t found;
    assert_ok(bulk_read(querier, &select_everything, &found, ST));
    assert_int_equal(found, digest);
}
