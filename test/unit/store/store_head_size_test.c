/* When a head is full, with no size given. */
#include "test/support/shared_rig.h"
#include "test/support/store_bulk.h"

enum { MIB = 1 << 20, LIMIT = 80 * MIB, LEAST = LIMIT / 16, MOST = LIMIT / 5 };

/* Gives a little to each of `services`, and then more to the first `busy` of them in turn. Returns
 * the size at which the head was closed. */
static size_t fill(unsigned services, unsigned busy) {
    struct memory_objects *objects = memory_objects_new();
    struct rig rig;
    mem_set_limit(LIMIT);
    rig_join(&rig, objects, 0);
    mem_set_limit(0);
    for (unsigned service = 0; service < services; service++)
        bulk_push(rig.store, (struct bulk){.service = service});
    const struct head *head = rig_generation(&rig)->heads[0];
    for (uint32_t i = 0; !head->finished; i++)
        bulk_push(rig.store, (struct bulk){i % busy, i + 1, 500 * i, 500, .name_words = 8});
    size_t size = head->size;
    rig_close(&rig);
    memory_objects_free(objects);
    return size;
}

TEST(a_head_of_one_service_takes_a_sixteenth_of_the_memory) {
    assert_in_range(fill(1, 1), LEAST, LEAST + 2 * MIB);
}

TEST(a_head_grows_with_its_services_up_to_a_fifth_of_the_memory) {
    assert_in_range(fill(3, 3), 12 * MIB, 14 * MIB);
    assert_in_range(fill(20, 20), MOST, MOST + 2 * MIB);
}

TEST(one_service_does_not_take_the_room_that_the_others_make) {
    assert_in_range(fill(20, 1), LEAST, LEAST + 2 * MIB);
}

int main(void) {
    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_LOGFMT);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_head_of_one_service_takes_a_sixteenth_of_the_memory),
        cmocka_unit_test(a_head_grows_with_its_services_up_to_a_fifth_of_the_memory),
        cmocka_unit_test(one_service_does_not_take_the_room_that_the_others_make),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
