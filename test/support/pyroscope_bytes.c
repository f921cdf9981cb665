#include "test/support/pyroscope_bytes.h"

#include "pkg/codec/crc32c.h"
#include "source/pyroscope/format/crc.h"
#include "test/support/pyroscope_sound.h"
#include "test/support/testing.h"

enum { ROUNDS = 1000 };

unsigned region_reads;

static struct {
    uint64_t seed;
    uint32_t crcs, victim; /* taken so far; the one whose bytes change, from 1 */
} forgery;

void put_big_endian(struct buf *out, uint64_t value, unsigned size) {
    while (size--)
        buf_byte(out, (char)(size < 8 ? value >> 8 * size : 0));
}

static void forge(char *bytes, size_t len) {
    static const uint8_t telling[] = {0, 1, 2, 0x7f, 0x80, 0xff};
    for (uint32_t edits = 1 + random_below(&forgery.seed, 2); len && edits; edits--) {
        char *byte = &bytes[random_below(&forgery.seed, (uint32_t)len)];
        uint32_t pick = random_below(&forgery.seed, 8 + sizeof telling);
        *byte = (char)(pick < 8 ? (uint8_t)*byte ^ 1U << pick : telling[pick - 8]);
    }
}

uint32_t take_crc(struct buf *bytes, size_t start) {
    assert_true(buf_reserve(bytes, 0));
    if (++forgery.crcs == forgery.victim)
        forge(bytes->ptr + start, bytes->len - start);
    return crc32c_add(0, str_slice(buf_view(bytes), start, bytes->len));
}

void put_crc(struct buf *out, size_t start) {
    put_big_endian(out, take_crc(out, start), CRC_SIZE);
}

static bool read_counted(const void *bytes, struct byte_range range, void *into,
                         struct status *st) {
    (void)st;
    region_reads++;
    memcpy(into, (const char *)bytes + range.offset, range.size);
    return true;
}

struct region counted_region(struct str bytes) {
    region_reads = 0;
    return (struct region){read_counted, bytes.ptr, {0, bytes.len}};
}

struct guarded {
    struct str bytes;
    bytes_describer *describe;
    struct buf original;
    const char *absent;
};

static void check_copy(struct guarded *g, struct str copy) {
    struct buf text = {0};
    if (!g->describe(copy, &text, ST))
        assert_ok(refusal_is_sound(ST));
    else if (!g->absent || !str_is(buf_view(&text), g->absent))
        assert_str(buf_view(&text), buf_terminated(&g->original));
    buf_release(&text);
}

static bool attempt(void *arg, struct status *st) {
    struct guarded *g = arg;
    struct buf text = {0};
    bool ok = g->describe(g->bytes, &text, st) && buf_ok(&text, st);
    if (ok)
        assert_true(str_equal(buf_view(&text), buf_view(&g->original)));
    buf_release(&text);
    return ok;
}

void check_guarded(struct str bytes, bytes_describer *describe, const char *absent) {
    struct guarded g = {bytes, describe, .absent = absent};
    struct buf copy = {0};
    uint64_t seed = 1;
    assert_ok(describe(bytes, &g.original, ST));
    buf_str(&copy, bytes);
    for (size_t i = 0; i < bytes.len; i++) {
        check_copy(&g, str_slice(bytes, 0, i));
        copy.ptr[i] = (char)(copy.ptr[i] ^ 1 << random_below(&seed, 8));
        check_copy(&g, buf_view(&copy));
        copy.ptr[i] = bytes.ptr[i];
    }
    testing_fail_each_allocation(attempt, &g);
    buf_release(&copy);
    buf_release(&g.original);
}

void check_forged(void (*write)(struct buf *out), bytes_describer *describe) {
    struct buf bytes = {0}, text = {0};
    int accepted = 0;
    forgery.seed = 1;
    forgery.crcs = 0;
    write(&bytes);
    for (uint32_t round = 0, crcs = forgery.crcs; round < ROUNDS; round++) {
        bytes.len = text.len = forgery.crcs = 0;
        forgery.victim = 1 + round % crcs;
        write(&bytes);
        forgery.victim = 0;
        bool ok = describe(buf_view(&bytes), &text, ST);
        assert_ok(ok || refusal_is_sound(ST));
        accepted += ok;
    }
    assert_in_range(accepted, 1, ROUNDS - 1);
    buf_release(&bytes);
    buf_release(&text);
}
