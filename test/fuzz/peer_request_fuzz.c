/* The parts of a peer's request. Weights that decode are not negative, at any time, and encode to
 * themselves. A question that decodes does so again once it is encoded. */
#include "pkg/model/weights.h"
#include "querier/analysis/cells.h"
#include "querier/cluster/question.h"
#include "test/fuzz/fuzz.h"

static void check_round_trip(const struct weights *weights) {
    struct status st;
    struct buf bytes = {0};
    struct weights again = {0};
    weights_encode(weights, &bytes);
    bool ok = buf_ok(&bytes, &st) && weights_decode(&again, buf_view(&bytes), &st);
    assert(ok && again.len == weights->len);
    assert(again.range.min == weights->range.min && again.range.max == weights->range.max);
    assert(!again.len || !memcmp(again.at, weights->at, again.len * sizeof *again.at));
    vec_release(&again);
    buf_release(&bytes);
}

static void read_question(struct str bytes) {
    struct status st = {0};
    struct decoded_question decoded, again = {0};
    struct buf encoded = {0};
    if (question_decode(&decoded, bytes, &st)) {
        question_encode(&decoded.question, &encoded);
        bool ok = buf_ok(&encoded, &st) && question_decode(&again, buf_view(&encoded), &st);
        assert(ok);
    } else {
        fuzz_check_refusal(&st);
    }
    question_release(&again);
    question_release(&decoded);
    buf_release(&encoded);
}

/* With no slices, the share is empty. */
static void read_cells_question(struct str bytes) {
    struct status st = {0};
    struct weights weights = {.at = &(struct weight){.each = 1}, .len = 1};
    struct scan scan = {.selection = &(struct selection){.weights = &weights}};
    struct buf share = {0};
    if (cells_share(&(struct slices){0}, &scan, bytes, &share, &st))
        assert(!share.len);
    else
        fuzz_check_refusal(&st);
    buf_release(&share);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct status st = {0};
    struct weights weights = {0};
    if (weights_decode(&weights, str_bytes(data, size), &st)) {
        for (size_t i = 0; i < weights.len; i++)
            assert(weight_at(&weights, &weights.at[i], weights.at[i].time) >= weights.at[i].extra);
        check_round_trip(&weights);
    } else {
        fuzz_check_refusal(&st);
    }
    vec_release(&weights);
    read_question(str_bytes(data, size));
    read_cells_question(str_bytes(data, size));
    return 0;
}
