/* A tenant's list of uploads: what is read can be searched, and is written as it is read. */
#include "symdb/native/upload/list.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct status st = {0};
    struct upload_list list = {0}, copy = {0};
    struct buf again = {0};
    buf_add(&list.bytes, data, size);
    if (upload_list_decode(&list, &st)) {
        for (size_t i = 0; i < list.len; i++)
            assert(upload_list_find(&list, &list.at[i].id) == &list.at[i]);
        upload_list_encode(&list, &copy.bytes);
        assert(upload_list_decode(&copy, &st));
        upload_list_encode(&copy, &again);
        assert(str_equal(buf_view(&again), buf_view(&copy.bytes)));
    } else {
        assert(st.code == STATUS_DATA_LOSS || st.code == STATUS_FAILED_PRECONDITION);
    }
    assert(build_id_of_mapping(str_bytes(data, size)).len <= BUILD_ID_MAX);
    upload_list_release(&list);
    upload_list_release(&copy);
    buf_release(&again);
    return 0;
}
