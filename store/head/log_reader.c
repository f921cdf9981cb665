#include "store/head/log_reader.h"

#include "store/encoding/keys.h"
#include "store/head/head_index.h"

enum {
    WIDEST_WINDOW = 16,
    MOST_IN_A_ROUND = 256,
    INDEX_BYTES = 64 * 1024, /* what is asked of an object first, in the hope that its index fits */
    TAIL_BYTES = 1 << 20,    /* the same for the few newest, if their pieces are wanted too */
    TAIL_GROUPS = 4,
};

#define RECOUNT_INTERVAL (5 * CLOCK_SECOND)

/* How far one copy has come. */
struct tail {
    struct head *head;
    uint32_t began;     /* the groups that it had at first */
    uint32_t window;    /* how many objects it asks for next */
    size_t limit;       /* how many bytes of each */
    uint32_t recapless; /* the recap that turned out not to help */
    uint32_t owed;      /* the groups that were known to exist when this round began */
    bool by_recaps, blocked, done;
    bool recounts;                  /* its next round asks for the count too, after the groups */
    size_t first_request, requests; /* in this round */
};

struct request {
    uint32_t group;
    struct key key;
    struct buf bytes;
};

struct log_reader {
    struct fetcher fetcher;
    enum log_depth depth;
    struct request *requests;
    struct bucket_getting *gettings;
    size_t count;
    struct pieces pieces;
};

enum outcome {
    APPLIED,
    ENDED,
    ABSENT,
    CUT_SHORT, /* more of it must be fetched */
    UNUSABLE,  /* it is damaged or, if it was asked for as a recap, is none */
    SPOILED,
};

static void offer_pieces(struct log_reader *r, struct str bytes) {
    for (size_t i = 0; r->depth == LOG_WITH_TAIL && i < r->pieces.len; i++) {
        const struct extent *extent = &r->pieces.at[i].extent;
        if (extent_is_within(extent, 0, (int64_t)bytes.len))
            fetch_offer(r->fetcher, r->pieces.at[i],
                        str_bytes(bytes.ptr + extent->offset, (size_t)extent->size));
    }
}

static bool has_sound_data(const struct head_index *index, struct str bytes) {
    struct str data = str_slice(bytes, (size_t)index->data.offset, bytes.len);
    return (int64_t)data.len == index->data.size &&
           (!data.len || hash_checksum(data) == index->data.checksum);
}

static bool apply_index(struct log_reader *r, struct head *head, const struct request *request,
                        struct str frame, enum outcome *outcome, struct status *st) {
    struct str bytes = buf_view(&request->bytes);
    struct head_index index;
    bool ok = true;
    if (!head_index_open(&index, frame, request->group, LOG_HEADER_SIZE + (int64_t)frame.len, st)) {
        ok = st->code == STATUS_DATA_LOSS;
    } else if (index.first <= head->visible + 1 &&
               (r->depth != LOG_EVERY_BYTE || has_sound_data(&index, bytes))) {
        r->pieces.len = 0;
        *outcome = head_index_replay(&index, head, &r->pieces, st) ? APPLIED : SPOILED;
        if (*outcome == APPLIED)
            offer_pieces(r, bytes);
        else
            ok = record_spoil(head, request->key.text, st);
    }
    head_index_release(&index);
    return ok;
}

static bool apply_group(struct head *head, const struct request *request, struct str payload,
                        enum outcome *outcome, struct status *st) {
    *outcome = head_replay(head, payload, st) ? APPLIED : SPOILED;
    return *outcome == APPLIED || record_spoil(head, request->key.text, st);
}

/* A log has indexed groups or plain ones, which format 1 wrote, but not both. */
static bool apply(struct log_reader *r, struct tail *tail, size_t i, enum outcome *outcome,
                  struct status *st) {
    const struct request *request = &r->requests[i];
    struct head *head = tail->head;
    struct str bytes = buf_view(&request->bytes), payload;
    struct record record;
    *outcome = r->gettings[i].found ? UNUSABLE : ABSENT;
    if (!record_read_header(head, bytes, &record))
        return true;
    if (!record_is_known(&record, st))
        return status_wrap(st, "%s", request->key.text);
    bool is_next = record.group == head->visible + 1, is_indexed = record.kind == RECORD_INDEXED;
    if (record.group != request->group || (!is_next && !is_indexed))
        return true;
    size_t size = LOG_HEADER_SIZE + (size_t)record.size;
    if (bytes.len == r->gettings[i].limit && size > bytes.len) {
        tail->limit = 2 * size;
        *outcome = CUT_SHORT;
        return true;
    }
    if (!record_read_payload(&record, bytes, &payload))
        return true;
    if (record.kind == RECORD_END)
        *outcome = ENDED;
    else if (is_indexed && (head->is_indexed || !head->visible))
        return apply_index(r, head, request, payload, outcome, st);
    else if (record.kind == RECORD_GROUP && !head->is_indexed)
        return apply_group(head, request, payload, outcome, st);
    return true;
}

static bool try_recaps(struct tail *tail) {
    uint32_t recap = recap_after(tail->head->visible);
    tail->by_recaps = recap != tail->recapless && recap > tail->head->visible + 1;
    if (tail->by_recaps)
        tail->window = 1;
    return tail->by_recaps;
}

/* The next recap has the groups that are lost, if it has been written. */
static void block(struct tail *tail, const struct request *request, const char *cause) {
    head_note_damage(tail->head, request->key.text, cause, TIME_RANGE_ALL);
    tail->blocked = true;
    tail->done = !try_recaps(tail);
}

static void stop_at(struct tail *tail, const struct request *request, enum outcome outcome) {
    if (outcome == CUT_SHORT)
        return;
    if (outcome == ENDED || outcome == SPOILED) {
        tail->head->ended = outcome == ENDED;
        tail->done = true;
    } else if (tail->by_recaps) {
        tail->recapless = request->group;
        tail->by_recaps = false;
        tail->window = TAIL_GROUPS;
        tail->done = tail->blocked;
    } else if (outcome == UNUSABLE) {
        block(tail, request, "its checksum does not match");
    } else if (request->group <= tail->owed) {
        block(tail, request, "it is missing");
    } else { /* what was written during the round is asked for again */
        tail->done = request->group > tail->head->count.groups;
    }
}

static void widen(const struct log_reader *r, struct tail *tail) {
    uint32_t window = tail->window * (tail->by_recaps ? 4 : 2);
    tail->window = window < WIDEST_WINDOW ? window : WIDEST_WINDOW;
    if (r->depth == LOG_EVERY_BYTE)
        tail->by_recaps = false;
    else if (!tail->by_recaps && window >= WIDEST_WINDOW)
        (void)try_recaps(tail);
}

void log_reader_note_object(struct head *head, uint32_t number) {
    if (number && number - 1 > head->count.groups)
        head->count.groups = number - 1;
}

/* A count that is absent or damaged proves nothing. */
static void learn_length(const struct log_reader *r, struct tail *tail) {
    struct head *head = tail->head;
    size_t end = tail->first_request + tail->requests;
    for (size_t i = tail->first_request; i < end; i++)
        if (r->gettings[i].found)
            log_reader_note_object(head, r->requests[i].group);
    if (!tail->recounts || !tail->requests)
        return;
    struct record record;
    if (record_read_header(head, buf_view(&r->requests[end].bytes), &record) &&
        record.group > head->count.groups)
        head->count.groups = record.group;
    head->count.as_of = clock_steady();
    tail->recounts = false;
}

static bool take_replies(struct log_reader *r, struct tail *tail, struct status *st) {
    learn_length(r, tail);
    for (size_t i = tail->first_request; i < tail->first_request + tail->requests; i++) {
        enum outcome outcome;
        if (!apply(r, tail, i, &outcome, st))
            return false;
        if (outcome != APPLIED) {
            stop_at(tail, &r->requests[i], outcome);
            if (tail->done && r->depth != LOG_EVERY_BYTE)
                head_mend(tail->head);
            return true;
        }
        tail->blocked = false;
    }
    if (tail->requests)
        widen(r, tail);
    return true;
}

static size_t limit_of(const struct log_reader *r, const struct tail *tail) {
    if (r->depth == LOG_EVERY_BYTE)
        return 0;
    bool whole = r->depth == LOG_WITH_TAIL && !tail->by_recaps && tail->window <= TAIL_GROUPS;
    return whole && tail->limit < TAIL_BYTES ? TAIL_BYTES : tail->limit;
}

static void add_request(struct log_reader *r, uint32_t group, struct key key, size_t limit) {
    struct request *request = &r->requests[r->count];
    *request = (struct request){.group = group, .key = key};
    r->gettings[r->count++] =
        (struct bucket_getting){.key = request->key.text, .limit = limit, .out = &request->bytes};
}

static void ask(struct log_reader *r, struct tail *tail) {
    uint32_t visible = tail->head->visible;
    tail->first_request = r->count;
    tail->requests = tail->done || r->count + tail->window >= MOST_IN_A_ROUND ? 0 : tail->window;
    if (!tail->requests)
        return;
    tail->owed = tail->head->count.groups;
    for (uint32_t i = 0; i < tail->requests; i++) {
        uint32_t group =
            tail->by_recaps ? recap_after(visible) + i * RECAP_GROUPS : visible + 1 + i;
        add_request(r, group, key_of_log_group(&tail->head->id, group), limit_of(r, tail));
    }
    if (tail->recounts)
        add_request(r, 0, key_of_log_count(&tail->head->id), 0);
}

static bool run_round(struct log_reader *r, struct tail *tails, size_t count, struct status *st) {
    r->count = 0;
    for (size_t i = 0; i < count; i++)
        ask(r, &tails[i]);
    bool ok = !r->count || bucket_get_many(r->fetcher.bucket, r->gettings, r->count, st);
    for (size_t i = 0; ok && i < count; i++)
        ok = take_replies(r, &tails[i], st);
    for (size_t i = 0; i < r->count; i++)
        buf_release(&r->requests[i].bytes);
    return ok;
}

/* A log that seems to stand still may have lost its next group. */
static bool is_count_due(const struct head *head) {
    return !head->count.as_of ||
           (!head->pace && clock_steady() - head->count.as_of >= RECOUNT_INTERVAL);
}

/* A writer that wrote some groups since the last reading has most likely done so again. */
static struct tail begin_tail(struct head *head, enum log_depth depth) {
    uint32_t window = head->pace ? head->pace + 2 : 1;
    struct tail tail = {.head = head,
                        .began = head->visible,
                        .window = window < TAIL_GROUPS ? window : TAIL_GROUPS,
                        .limit = INDEX_BYTES,
                        .done = head->ended || head->spoiled || head->own};
    tail.recounts = !tail.done && is_count_due(head);
    if (!tail.began && depth != LOG_EVERY_BYTE)
        (void)try_recaps(&tail);
    return tail;
}

bool log_reader_run(struct fetcher fetcher, struct head *const *heads, size_t count,
                    enum log_depth depth, struct status *st) {
    size_t wanted = count * (WIDEST_WINDOW + 1);
    size_t most = wanted < MOST_IN_A_ROUND ? wanted : MOST_IN_A_ROUND;
    struct log_reader r = {.fetcher = fetcher,
                           .depth = depth,
                           .requests = mem_array(most, sizeof *r.requests, st),
                           .gettings = mem_array(most, sizeof *r.gettings, st)};
    struct tail *tails = mem_array(count, sizeof *tails, st);
    bool ok = r.requests && r.gettings && tails;
    for (size_t i = 0; ok && i < count; i++)
        tails[i] = begin_tail(heads[i], depth);
    for (bool more = true; ok && more; more = r.count > 0)
        ok = run_round(&r, tails, count, st);
    for (size_t i = 0; ok && i < count; i++)
        heads[i]->pace = heads[i]->visible - tails[i].began;
    mem_free(tails);
    mem_free(r.requests);
    mem_free(r.gettings);
    vec_release(&r.pieces);
    return ok;
}
