/* A line of the map is "START-LIMIT r-xp OFFSET DEVICE INODE FILE", with numbers in hex. */
#include "pkg/format/native/addresses.h"

#include "pkg/base/cancel.h"
#include "pkg/format/common/text.h"
#include "pkg/model/address.h"

struct regions {
    VEC_OF(struct mapping);
};

bool addresses_push(struct addresses *addresses, uint64_t address, struct status *st) {
    struct profile *profile = addresses->profile;
    uint32_t location;
    if (!numtab_intern(&addresses->known, address, &location, st))
        return false;
    if (location == profile->locations.len &&
        !vec_push(&profile->locations, (struct location){.address = address}, st))
        return false;
    return vec_push(&addresses->stack, location, st);
}

bool addresses_are_listed(struct str text) {
    for (uint64_t address; text_take_address(&text, &address);)
        continue;
    return !text.len;
}

bool addresses_read_list(struct addresses *addresses, struct str text, struct status *st) {
    addresses->stack.len = 0;
    for (uint64_t address; text_take_address(&text, &address);)
        if (address && !addresses_push(addresses, address - 1, st))
            return false;
    return true;
}

bool addresses_add_sample(struct addresses *addresses, const int64_t *values, struct status *st) {
    struct sample sample = {0};
    return profile_add_stack(addresses->profile, addresses->stack.at, addresses->stack.len, &sample,
                             st) &&
           profile_add_sample(addresses->profile, sample, values, st);
}

bool addresses_is_map_title(struct str line) {
    return str_is(text_trim_start(line), "MAPPED_LIBRARIES:");
}

static bool parse_region(struct str line, struct mapping *region, bool *is_code, struct str *file) {
    struct str start, limit;
    if (!str_cut(text_take_first(&line), '-', &start, &limit) ||
        !text_to_hex(start, &region->start) || !text_to_hex(limit, &region->limit))
        return false;
    *is_code = str_contains(text_take_first(&line), STR("x"));
    if (!text_to_hex(text_take_first(&line), &region->offset))
        return false;
    struct str device = text_take_first(&line);
    struct str inode = text_take_first(&line);
    *file = text_without_deleted(text_trim_start(line));
    return str_contains(device, STR(":")) && inode.len;
}

static bool read_regions(struct profile *profile, struct lines *lines, struct regions *regions,
                         struct buf *notes, struct status *st) {
    struct skipped skipped = {0};
    for (struct str line, file; lines_next(lines, &line);) {
        struct mapping region = {0};
        bool is_code;
        if (!cancel_step(line.len, st))
            return false;
        if (!line.len)
            continue;
        if (addresses_is_map_title(line))
            return lines_refuse_second(lines, "memory map", st);
        if (!parse_region(line, &region, &is_code, &file))
            skipped_add(&skipped, lines);
        else if (is_code && (!profile_add_string(profile, file, &region.file, st) ||
                             !vec_push(regions, region, st)))
            return false;
    }
    skipped_note(&skipped, "of no mapping, in the memory map", notes);
    return true;
}

static int compare_regions(const void *left, const void *right) {
    const struct mapping *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : memcmp(a, b, sizeof *a);
}

/* The index of the region that holds `address`, plus 1; or 0. */
static size_t find_region(const struct regions *regions, uint64_t address) {
    size_t low = 0, high = regions->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (regions->at[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < regions->at[low - 1].limit ? low : 0;
}

/* Only regions that hold a location become mappings. They go by address, which puts the program
 * first, where pprof looks for it. */
static bool assign_regions(struct profile *profile, const struct regions *regions,
                           struct status *st) {
    uint32_t *mappings = mem_array(regions->len + 1, sizeof *mappings, st);
    bool ok = mappings && vec_reserve(&profile->mappings, regions->len, st);
    for (size_t i = 0; ok && i < profile->locations.len; i++) {
        struct location *location = &profile->locations.at[i];
        location->mapping = (uint32_t)find_region(regions, location->address);
        mappings[location->mapping] = location->mapping;
        ok = cancel_step(0, st);
    }
    for (size_t i = 0; ok && i < regions->len; i++) {
        if (!mappings[i + 1])
            continue;
        mappings[i + 1] = (uint32_t)profile->mappings.len;
        profile->mappings.at[profile->mappings.len++] = regions->at[i];
    }
    for (size_t i = 0; ok && i < profile->locations.len; i++)
        profile->locations.at[i].mapping = mappings[profile->locations.at[i].mapping];
    mem_free(mappings);
    return ok;
}

bool addresses_read_map(struct addresses *addresses, struct lines *lines, struct buf *notes,
                        struct status *st) {
    struct profile *profile = addresses->profile;
    struct regions regions = {0};
    bool ok = read_regions(profile, lines, &regions, notes, st) &&
              cancel_sort(regions.at, regions.len, sizeof *regions.at, compare_regions, st) &&
              assign_regions(profile, &regions, st);
    if (!regions.len && profile->locations.len)
        buf_text(notes, "it has no memory map, so it may be cut off, and its addresses belong to "
                        "no file\n");
    vec_release(&regions);
    return ok;
}

static bool is_library(struct str path, struct str library) {
    struct str name = address_base_name(path);
    return str_has_prefix(name, library) && str_contains(name, STR(".so"));
}

bool addresses_hide_library(struct addresses *addresses, struct str library, struct status *st) {
    struct profile *profile = addresses->profile;
    bool *hidden = mem_array(profile->mappings.len, sizeof *hidden, st);
    if (!hidden)
        return false;
    for (size_t i = 0; i < profile->mappings.len; i++)
        hidden[i] = is_library(profile_str(profile, profile->mappings.at[i].file), library);
    for (size_t i = 0; i < profile->samples.len; i++) {
        struct sample *sample = &profile->samples.at[i];
        for (uint32_t inner = 0; inner < sample->depth; inner++) {
            uint32_t location = profile->frames.at[sample->first_frame + inner];
            if (hidden[profile->locations.at[location].mapping])
                continue;
            sample->first_frame += inner;
            sample->depth -= inner;
            break;
        }
    }
    mem_free(hidden);
    return true;
}

void addresses_release(struct addresses *addresses) {
    vec_release(&addresses->stack);
    numtab_release(&addresses->known);
}
