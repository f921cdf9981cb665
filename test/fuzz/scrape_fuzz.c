/* The input is read as targets, as a record, and as Go's profiles in text. */
#include "ingest/scrape/process.h"
#include "ingest/scrape/record.h"
#include "ingest/scrape/target.h"
#include "test/fuzz/fuzz.h"

/* What is sent to curl leads to the same place. */
static void check_url(const struct fetch_url *url) {
    struct buf text = {0};
    struct fetch_url again;
    struct status st = {0};
    fetch_url_write(url, &text);
    assert(fetch_url_parse(buf_view(&text), &again, &st));
    assert(str_equal(again.host, url->host) && again.port == url->port);
    assert(str_equal(again.path, url->path) && str_equal(again.query, url->query));
    buf_release(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str input = str_bytes(data, size);
    struct status st = {0};
    struct targets targets = {0};
    if (targets_add(&targets, input, size % 2, &st))
        check_url(&targets.at[0].url);
    else
        fuzz_check_refusal(&st);
    targets_release(&targets);

    struct record record = {0};
    if (!record_read(input, &record, &st))
        assert(st.code == STATUS_DATA_LOSS || st.code == STATUS_FAILED_PRECONDITION);
    record_release(&record);

    int64_t age;
    (void)process_mark(input);
    assert(!process_age(input, INT64_C(1) << 60, &age) || age >= 0);
    return 0;
}
