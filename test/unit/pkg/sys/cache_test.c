#include <pthread.h>
#include <stdatomic.h>

#include "pkg/base/clock.h"
#include "pkg/base/mem_claim.h"
#include "pkg/sys/cache.h"
#include "test/support/testing.h"

/* An object is large enough for an entry's own bytes to make no difference to how many fit. */
enum { SIZE = 64 << 10, KEYS = 24, OWNERS = 3, THREADS = 8 };

static atomic_int alive[KEYS]; /* how many objects of each key exist */
static atomic_int loads;

static struct cache_key key_of(uint32_t id) {
    return (struct cache_key){
        .owner = {{(uint8_t)(id % OWNERS)}}, .place = id / OWNERS / 2, .kind = id / OWNERS % 2};
}

static void destroy(void *object) {
    alive[*(uint32_t *)object]--;
    mem_free(object);
}

static bool load(void *id, struct cache_value *out, struct status *st) {
    uint32_t *object = mem_array_raw(1, SIZE, st);
    if (!object)
        return false;
    *object = *(uint32_t *)id;
    alive[*object]++;
    loads++;
    *out = (struct cache_value){object, SIZE, destroy, false};
    return true;
}

static struct cache *cache_for(size_t objects) {
    struct cache *cache = cache_new(objects * SIZE + SIZE / 2, ST);
    assert_ok(cache);
    return cache;
}

static struct cache_pin *pin_of(struct cache *cache, uint32_t id) {
    struct cache_key key = key_of(id);
    struct cache_pin *pin;
    uint32_t *object = cache_get(cache, &key, load, &id, &pin, ST);
    assert_ok(object);
    assert_int_equal(*object, id);
    return pin;
}

/* A key is a letter here: "abc" is keys 0, 1 and 2. */
static void use(struct cache *cache, const char *letters) {
    for (; *letters; letters++)
        cache_unpin(pin_of(cache, (uint32_t)(*letters - 'a')));
}

static void forget(struct cache *cache, uint32_t id) {
    struct cache_key key = key_of(id);
    cache_forget(cache, &key);
}

static const char *living(void) {
    static char letters[2 * KEYS + 1];
    size_t len = 0;
    for (int id = 0; id < KEYS; id++)
        for (int copy = 0; copy < alive[id] && copy < 2; copy++)
            letters[len++] = (char)('a' + id);
    letters[len] = '\0';
    return letters;
}

static int check_nothing_is_left(void **state) {
    (void)state;
    mem_set_limit(0);
    loads = 0;
    return *living() ? -1 : 0;
}

TEST(the_least_recently_used_goes_first) {
    struct cache *cache = cache_for(3);
    use(cache, "abcad");
    assert_string_equal(living(), "acd");
    assert_int_equal(loads, 4);
    struct cache_key key = key_of(2);
    struct cache_pin *pin;
    assert_non_null(cache_find(cache, &key, &pin)); /* that is a use too */
    cache_unpin(pin);
    use(cache, "e");
    assert_string_equal(living(), "cde");
    assert_int_equal(cache_size(cache) / SIZE, 3);
    cache_free(cache);
}

TEST(pinned_objects_stay_even_beyond_the_capacity) {
    struct cache *cache = cache_for(1);
    struct cache_pin *first = pin_of(cache, 0), *again = pin_of(cache, 0),
                     *other = pin_of(cache, 1);
    use(cache, "c");
    cache_unpin(first);
    assert_string_equal(living(), "ab");
    cache_unpin(again);
    assert_string_equal(living(), "b");
    cache_unpin(other);
    cache_unpin(NULL);
    assert_string_equal(living(), "b");
    cache_free(cache);
}

TEST(a_forgotten_object_is_loaded_again_and_the_old_one_lasts_for_its_pin) {
    struct cache *cache = cache_for(KEYS);
    use(cache, "abcde");
    struct cache_pin *old = pin_of(cache, 0);
    forget(cache, 2);
    forget(cache, 9); /* absent */
    struct cache_key key = key_of(0);
    cache_forget_owner(cache, &key.owner);
    assert_string_equal(living(), "abe");
    use(cache, "a");
    assert_string_equal(living(), "aabe");
    cache_unpin(old);
    assert_string_equal(living(), "abe");
    assert_int_equal(cache_size(cache) / SIZE, 3);
    cache_free(cache);
}

TEST(put_keeps_the_object_that_came_first) {
    struct cache *cache = cache_for(2);
    uint32_t id = 0;
    struct cache_key key = key_of(id);
    struct cache_value first, second;
    struct cache_pin *pins[2];
    assert_null(cache_find(cache, &key, &pins[0]));
    assert_ok(load(&id, &first, ST) && load(&id, &second, ST));
    assert_ptr_equal(cache_put(cache, &key, first, &pins[0], ST), first.object);
    assert_ptr_equal(cache_put(cache, &key, second, &pins[1], ST), first.object);
    assert_string_equal(living(), "a");
    cache_unpin(pins[0]);
    cache_unpin(pins[1]);
    cache_free(cache);
}

static bool fail_to_load(void *arg, struct cache_value *out, struct status *st) {
    (void)arg;
    (void)out;
    return status_fail(st, STATUS_DATA_LOSS, "damaged");
}

TEST(a_failed_load_leaves_nothing_behind) {
    struct cache *cache = cache_for(2);
    struct cache_key key = key_of(0);
    struct cache_pin *pin;
    assert_fails(cache_get(cache, &key, fail_to_load, NULL, &pin, ST), STATUS_DATA_LOSS, "damaged");
    assert_null(pin);
    assert_int_equal(cache_size(cache), 0);
    use(cache, "a");
    cache_free(cache);
}

/* Threads that all want one key. */
struct crowd {
    struct cache *cache;
    int failing; /* how many of the first loads fail */
    atomic_int arrived, tries, served;
};

static bool load_once_all_have_arrived(void *arg, struct cache_value *out, struct status *st) {
    struct crowd *crowd = arg;
    do
        clock_sleep(5 * CLOCK_MILLISECOND);
    while (crowd->arrived < THREADS);
    if (crowd->tries++ < crowd->failing)
        return fail_to_load(NULL, out, st);
    return load(&(uint32_t){7}, out, st);
}

static void *join_crowd(void *arg) {
    struct crowd *crowd = arg;
    struct cache_key key = key_of(7);
    struct cache_pin *pin;
    crowd->arrived++;
    uint32_t *object = cache_get(crowd->cache, &key, load_once_all_have_arrived, crowd, &pin, ST);
    crowd->served += object && *object == 7;
    cache_unpin(pin);
    return NULL;
}

static void run_threads(void *(*run)(void *), void *arg) {
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run, arg), 0);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
}

TEST(one_load_serves_all_threads_and_a_failure_only_its_own) {
    for (int failing = 0; failing < 3; failing++) {
        struct crowd crowd = {.cache = cache_for(1), .failing = failing};
        run_threads(join_crowd, &crowd);
        assert_int_equal(crowd.tries, failing + 1);
        assert_int_equal(crowd.served, THREADS - failing);
        cache_free(crowd.cache);
    }
}

static bool get_and_put(void *arg, struct status *st) {
    (void)arg;
    struct cache *cache = cache_new(SIZE, st);
    struct cache_key first = key_of(0), second = key_of(1);
    struct cache_pin *got = NULL, *put = NULL;
    struct cache_value value;
    bool ok = cache && cache_get(cache, &first, load, &(uint32_t){0}, &got, st) &&
              load(&(uint32_t){1}, &value, st) && cache_put(cache, &second, value, &put, st);
    cache_unpin(got);
    cache_unpin(put);
    cache_free(cache);
    return ok;
}

TEST(any_allocation_may_fail) {
    testing_fail_each_allocation(get_and_put, NULL);
}

/* Whether that many objects' worth can be had when the heap is full. It is given back at once. */
static bool press(size_t objects) {
    size_t bytes = objects * SIZE - SIZE / 2;
    mem_set_limit(mem_used());
    mem_use_reserve(true);
    bool ok = mem_charge(bytes, ST);
    mem_use_reserve(false);
    mem_set_limit(0);
    if (ok)
        mem_discharge(bytes);
    return ok;
}

TEST(a_full_heap_takes_the_oldest_objects_that_are_not_pinned) {
    struct cache *cache = cache_for(KEYS);
    struct cache_pin *pin = pin_of(cache, 0);
    use(cache, "bcdef");
    assert_ok(press(2));
    assert_string_equal(living(), "adef");
    assert_fails(press(4), STATUS_RESOURCE_EXHAUSTED, "--memory-limit");
    assert_string_equal(living(), "a");
    cache_unpin(pin);
    cache_free(cache);
}

TEST(what_is_reclaimed_is_not_credited_to_the_query) {
    struct cache *cache = cache_for(KEYS);
    use(cache, "abcdefgh");
    struct mem_claim claim = {0};
    mem_set_limit(mem_used());
    mem_set_claim(&claim);
    assert_ok(mem_charge(SIZE, ST));
    assert_int_equal(claim.held, SIZE);
    mem_discharge(SIZE);
    mem_set_claim(NULL);
    assert_int_equal(alive[0], 0);
    cache_free(cache);
}

TEST(two_caches_give_way_in_turn_and_no_more_than_is_needed) {
    struct cache *first = cache_for(KEYS), *second = cache_for(KEYS);
    use(first, "abc");
    use(second, "mnopqr");
    assert_ok(press(1));
    assert_string_equal(living(), "bcmnopqr");
    assert_ok(press(1));
    assert_string_equal(living(), "bcnopqr");
    assert_ok(press(3)); /* the first has too little, and the second gives the rest */
    assert_string_equal(living(), "opqr");
    assert_ok(press(1));
    assert_string_equal(living(), "pqr");
    cache_free(first);
    cache_free(second);
}

TEST(a_cache_is_still_reclaimed_when_another_has_been_freed) {
    for (size_t freed = 0; freed < 2; freed++) {
        struct cache *caches[] = {cache_for(KEYS), cache_for(KEYS)};
        use(caches[freed], "ab");
        use(caches[!freed], "mn");
        cache_free(caches[freed]);
        assert_ok(press(1));
        assert_string_equal(living(), "n");
        cache_free(caches[!freed]);
        assert_fails(press(1), STATUS_RESOURCE_EXHAUSTED, "--memory-limit");
    }
}

static bool load_stored(void *id, struct cache_value *out, struct status *st) {
    bool ok = load(id, out, st);
    out->is_stored = true;
    return ok;
}

static void use_stored(struct cache *cache, const char *letters) {
    for (; *letters; letters++) {
        uint32_t id = (uint32_t)(*letters - 'a');
        struct cache_key key = key_of(id);
        struct cache_pin *pin;
        assert_ok(cache_get(cache, &key, load_stored, &id, &pin, ST));
        cache_unpin(pin);
    }
}

TEST(the_tiers_give_way_in_order) {
    struct cache *cache = cache_for(16);
    use_stored(cache, "aab");
    cache_age(cache, 4 * CLOCK_MINUTE);
    use(cache, "mnop");
    use_stored(cache, "ccddef");
    cache_age(cache, CLOCK_MINUTE);
    const char *left[] = {"bcdefmnop", "cdefmnop", "cdefnop", "cdefop", "cdfop",
                          "cdop",      "dop",      "op",      "p",      ""};
    for (size_t i = 0; i < COUNT_OF(left); i++) {
        assert_ok(press(1));
        assert_string_equal(living(), left[i]);
    }
    cache_free(cache);
}

TEST(a_scan_does_not_flush_what_was_used_twice) {
    struct cache *cache = cache_for(4);
    use_stored(cache, "ababcdefghij");
    assert_string_equal(living(), "abij");
    cache_free(cache);
}

TEST(a_use_while_pinned_does_not_protect) {
    struct cache *cache = cache_for(2);
    struct cache_key key = key_of(0);
    struct cache_pin *pin;
    assert_ok(cache_get(cache, &key, load_stored, &(uint32_t){0}, &pin, ST));
    use_stored(cache, "aa");
    cache_unpin(pin);
    use_stored(cache, "bc");
    assert_string_equal(living(), "bc");
    cache_free(cache);
}

TEST(the_oldest_of_too_many_protected_return_to_probation) {
    struct cache *cache = cache_for(4);
    use_stored(cache, "aabbccddefg");
    assert_string_equal(living(), "bcdg");
    cache_free(cache);
}

static bool load_unseen(void *cache, struct cache_value *out, struct status *st) {
    struct cache_key key = key_of(0);
    assert_false(cache_has(cache, &key));
    return load(&(uint32_t){0}, out, st);
}

TEST(asking_for_an_object_is_no_use_of_it) {
    struct cache *cache = cache_for(2);
    struct cache_key key = key_of(0);
    struct cache_pin *pin;
    assert_ok(cache_get(cache, &key, load_unseen, cache, &pin, ST));
    cache_unpin(pin);
    use(cache, "b");
    assert_true(cache_has(cache, &key));
    use(cache, "c");
    assert_false(cache_has(cache, &key));
    cache_free(cache);
}

static bool is_other_owner(const void *kept, const struct hash128 *owner) {
    return !hash128_equal(kept, owner);
}

TEST(many_owners_are_forgotten_at_once) {
    struct cache *cache = cache_for(KEYS);
    use(cache, "abc");
    use_stored(cache, "ddeef");
    struct cache_key key = key_of(1);
    cache_forget_owners(cache, is_other_owner, &key.owner);
    assert_string_equal(living(), "be");
    cache_free(cache);
}

TEST(very_many_objects_can_be_pinned_beyond_the_capacity) {
    enum { MANY = 100000 };
    struct cache *cache = cache_for(KEYS);
    struct cache_pins pins = {0};
    assert_ok(vec_resize(&pins, MANY, ST));
    for (size_t i = 0; i < MANY; i++) {
        struct cache_value value = {mem_array(1, 1, ST), 1024, mem_free, i % 2};
        assert_ok(cache_put(cache, &(struct cache_key){.place = i}, value, &pins.at[i], ST));
    }
    for (size_t i = 0; i < MANY; i++)
        assert_true(cache_has(cache, &(struct cache_key){.place = i}));
    cache_pins_release(&pins);
    assert_int_equal(pins.len, 0);
    assert_in_range(cache_size(cache), cache_capacity(cache) - 2048, cache_capacity(cache));
    cache_free(cache);
}

static void *churn(void *shared) {
    static atomic_uint seeds;
    uint64_t seed = seeds++;
    for (int round = 0; round < 50; round++) {
        struct cache *own = cache_new((size_t)KEYS * SIZE, ST);
        for (int i = 0; own && i < 20; i++) {
            struct cache *cache = i % 2 ? own : shared;
            uint32_t id = random_below(&seed, KEYS);
            struct cache_key key = key_of(id);
            struct cache_pin *pin;
            uint32_t *object = cache_get(cache, &key, load, &id, &pin, ST);
            forget(cache, random_below(&seed, KEYS));
            if (object ? *object != id : ST->code != STATUS_RESOURCE_EXHAUSTED)
                abort(); /* cmocka's assertions are for the main thread */
            cache_unpin(pin);
        }
        cache_free(own);
    }
    return NULL;
}

TEST(caches_come_and_go_while_other_threads_reclaim) {
    struct cache *shared = cache_for(KEYS);
    mem_set_limit(mem_used() + (size_t)12 * SIZE);
    run_threads(churn, shared);
    cache_free(shared);
}

/* Every object that was ever loaded, with the time of its last use. */
enum { STEPS = 400, MODEL_CAPACITY = 5, PINS = 7 };
struct model {
    struct model_entry {
        uint32_t id, used_at, pins;
        bool listed;
    } entries[STEPS];
    size_t count;
};

static struct model_entry *model_use(struct model *model, uint32_t id, uint32_t now) {
    struct model_entry *entry = model->entries, *end = entry + model->count;
    while (entry < end && !(entry->listed && entry->id == id))
        entry++;
    if (entry == end)
        model->entries[model->count++] = (struct model_entry){.id = id, .listed = true};
    entry->used_at = now;
    entry->pins++;
    return entry;
}

static void model_evict(struct model *model) {
    for (;;) {
        struct model_entry *oldest = NULL;
        size_t held = 0;
        for (struct model_entry *e = model->entries; e < model->entries + model->count; e++) {
            held += e->listed || e->pins;
            if (e->listed && !e->pins && (!oldest || e->used_at < oldest->used_at))
                oldest = e;
        }
        if (held <= MODEL_CAPACITY || !oldest)
            return;
        oldest->listed = false;
    }
}

/* Forgets the keys that equal `id`, modulo `modulus`. */
static void model_forget(struct model *model, uint32_t id, uint32_t modulus) {
    for (size_t i = 0; i < model->count; i++)
        model->entries[i].listed &= model->entries[i].id % modulus != id % modulus;
}

static void assert_as_model(struct cache *cache, const struct model *model) {
    int expected[KEYS] = {0};
    size_t held = 0;
    for (const struct model_entry *e = model->entries; e < model->entries + model->count; e++) {
        expected[e->id] += e->listed || e->pins;
        held += e->listed || e->pins;
    }
    for (size_t id = 0; id < KEYS; id++)
        assert_int_equal(alive[id], expected[id]);
    assert_int_equal(cache_size(cache) / SIZE, held);
    assert_int_equal(loads, model->count);
}

static void compare_with_model(uint64_t seed) {
    struct cache *cache = cache_for(MODEL_CAPACITY);
    struct model model = {0};
    struct cache_pin *pins[PINS] = {0};
    struct model_entry *pinned[PINS] = {0};
    uint32_t slots = 1 + random_below(&seed, PINS);
    loads = 0;
    for (uint32_t now = 0; now < STEPS; now++) {
        uint32_t id = random_below(&seed, KEYS / 2), slot = random_below(&seed, slots);
        uint32_t action = random_below(&seed, 20);
        struct cache_key key = key_of(id);
        if (action == 0) {
            cache_forget_owner(cache, &key.owner);
            model_forget(&model, id, OWNERS);
        } else if (action < 3) {
            cache_forget(cache, &key);
            model_forget(&model, id, KEYS);
        } else if (pins[slot]) {
            cache_unpin(pins[slot]);
            pins[slot] = NULL;
            pinned[slot]->pins--;
            pinned[slot]->used_at = now; /* a use lasts until it is unpinned */
        } else {
            pins[slot] = pin_of(cache, id);
            pinned[slot] = model_use(&model, id, now);
        }
        model_evict(&model);
        assert_as_model(cache, &model);
    }
    for (size_t slot = 0; slot < PINS; slot++)
        cache_unpin(pins[slot]);
    cache_free(cache);
}

TEST(random_use_matches_a_naive_model) {
    for (uint64_t seed = 0; seed < 40; seed++)
        compare_with_model(seed);
}

#define CACHE_TEST(name) cmocka_unit_test_teardown(name, check_nothing_is_left)

int main(void) {
    const struct CMUnitTest tests[] = {
        CACHE_TEST(the_least_recently_used_goes_first),
        CACHE_TEST(pinned_objects_stay_even_beyond_the_capacity),
        CACHE_TEST(a_forgotten_object_is_loaded_again_and_the_old_one_lasts_for_its_pin),
        CACHE_TEST(put_keeps_the_object_that_came_first),
        CACHE_TEST(a_failed_load_leaves_nothing_behind),
        CACHE_TEST(one_load_serves_all_threads_and_a_failure_only_its_own),
        CACHE_TEST(any_allocation_may_fail),
        CACHE_TEST(a_full_heap_takes_the_oldest_objects_that_are_not_pinned),
        CACHE_TEST(what_is_reclaimed_is_not_credited_to_the_query),
        CACHE_TEST(two_caches_give_way_in_turn_and_no_more_than_is_needed),
        CACHE_TEST(a_cache_is_still_reclaimed_when_another_has_been_freed),
        CACHE_TEST(the_tiers_give_way_in_order),
        CACHE_TEST(a_scan_does_not_flush_what_was_used_twice),
        CACHE_TEST(a_use_while_pinned_does_not_protect),
        CACHE_TEST(the_oldest_of_too_many_protected_return_to_probation),
        CACHE_TEST(asking_for_an_object_is_no_use_of_it),
        CACHE_TEST(many_owners_are_forgotten_at_once),
        CACHE_TEST(very_many_objects_can_be_pinned_beyond_the_capacity),
        CACHE_TEST(caches_come_and_go_while_other_threads_reclaim),
        CACHE_TEST(random_use_matches_a_naive_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
