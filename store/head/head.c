#include "store/head/head.h"

struct head *head_new(struct hash128 id, int64_t created, bool own, struct cache *cache,
                      struct status *st) {
    struct head *head = mem_new(struct head, st);
    if (!head)
        return NULL;
    head->id = id;
    head->created = created;
    head->own = own;
    head->cache = cache;
    hash_random(&head->cache_id, sizeof head->cache_id);
    head->references = 1;
    head->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return head;
}

struct head *head_retain(struct head *head) {
    head->references++;
    return head;
}

static void free_part(struct head_part *part) {
    if (!part)
        return;
    symdb_free(part->db);
    series_release(&part->series);
    vec_release(&part->last_rows);
    vec_release(&part->rows);
    hashindex_release(&part->row_index);
    arena_release(&part->bytes);
    vec_release(&part->pieces);
    vec_release(&part->pages);
    vec_release(&part->page_groups);
    mem_free(part);
}

static bool is_of_head(const void *arg, const struct hash128 *owner) {
    const struct head *head = arg;
    return hash128_equal(owner, &head->id) || hash128_equal(owner, &head->cache_id);
}

void head_release(struct head *head) {
    if (!head || --head->references)
        return;
    cache_forget_owners(head->cache, is_of_head, head);
    for (size_t i = 0; i < head->parts.len; i++)
        free_part(head->parts.at[i]);
    vec_release(&head->parts);
    hashindex_release(&head->part_index);
    mem_free(head);
}

bool head_check_as_of(struct head *head, uint32_t visible, struct time_range times,
                      struct status *st) {
    pthread_mutex_lock(&head->lock);
    const struct head_damage *damage = &head->damage;
    bool ok = !damage->cause.code || !time_range_meets(damage->times, times) ||
              (damage->mended_at && visible >= damage->mended_at - 1);
    if (!ok)
        *st = damage->cause;
    pthread_mutex_unlock(&head->lock);
    return ok;
}

bool head_check(struct head *head, struct time_range times, struct status *st) {
    return head_check_as_of(head, UINT32_MAX, times, st);
}

bool head_is_damaged(struct head *head) {
    pthread_mutex_lock(&head->lock);
    bool damaged = head->damage.cause.code && !head->damage.mended_at;
    pthread_mutex_unlock(&head->lock);
    return damaged;
}

void head_note_damage(struct head *head, const char *name, const char *cause,
                      struct time_range times) {
    pthread_mutex_lock(&head->lock);
    head->damage = (struct head_damage){.times = times, .group = head->visible + 1};
    status_set(&head->damage.cause, STATUS_DATA_LOSS, "%s is damaged at group %u: %s", name,
               head->damage.group, cause);
    pthread_mutex_unlock(&head->lock);
}

void head_mend(struct head *head) {
    pthread_mutex_lock(&head->lock);
    if (!head->damage.mended_at && (head->ended || head->visible >= head->damage.group))
        head->damage.mended_at = head->visible + 1;
    pthread_mutex_unlock(&head->lock);
}

bool head_must_start_afresh(struct head *head) {
    return head->spoiled && !head_is_damaged(head);
}

struct head_part *head_part_at(struct head *head, size_t index) {
    pthread_mutex_lock(&head->lock);
    struct head_part *part = index < head->parts.len ? head->parts.at[index] : NULL;
    pthread_mutex_unlock(&head->lock);
    return part;
}

static uint64_t hash_part(struct str tenant, struct str service) {
    return hash_u64(hash_bytes(tenant.ptr, tenant.len)) ^ hash_bytes(service.ptr, service.len);
}

static struct head_part *find_part(const struct head *head, struct str tenant, struct str service) {
    struct hashindex_probe probe = hashindex_probe(&head->part_index, hash_part(tenant, service));
    for (uint32_t i; hashindex_next(&probe, &i);)
        if (str_equal(head->parts.at[i]->service, service) &&
            str_equal(head->parts.at[i]->tenant, tenant))
            return head->parts.at[i];
    return NULL;
}

struct head_part *head_find_part(struct head *head, struct str tenant, struct str service) {
    pthread_mutex_lock(&head->lock);
    struct head_part *part = find_part(head, tenant, service);
    pthread_mutex_unlock(&head->lock);
    return part;
}

static struct head_part *add_part(struct head *head, struct str tenant, struct str service,
                                  struct status *st) {
    struct head_part *part = mem_new(struct head_part, st);
    if (!part)
        return NULL;
    part->db = symdb_new(st);
    if (!part->db || !arena_str(&part->bytes, tenant, &part->tenant, st) ||
        !arena_str(&part->bytes, service, &part->service, st) ||
        !vec_reserve(&head->parts, 1, st) ||
        !hashindex_add(&head->part_index, hash_part(tenant, service), head->parts.len, st)) {
        free_part(part);
        return NULL;
    }
    /* A stream of queries must not keep pushes out. Nobody takes this lock twice. */
    part->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    part->index = (uint32_t)head->parts.len;
    part->times = TIME_RANGE_EMPTY;
    part->written = part->durable = (struct head_mark){.symbols = SYMDB_START};
    head->parts.at[head->parts.len++] = part;
    return part;
}

struct head_part *head_lock_part(struct head *head, struct str tenant, struct str service,
                                 struct status *st) {
    pthread_mutex_lock(&head->lock);
    struct head_part *part = find_part(head, tenant, service);
    if (!part)
        part = add_part(head, tenant, service, st);
    pthread_mutex_unlock(&head->lock);
    if (part)
        pthread_rwlock_wrlock(&part->lock);
    return part;
}

static size_t text_of(const struct strtab *strings) {
    return strings->bytes.size - strings->bytes.left;
}

/* Brings up to date what is not counted as it comes. */
static void measure(struct head_part *part) {
    struct head_content *c = &part->content;
    c->index_size = series_size(&part->series) + vec_size(&part->last_rows) +
                    vec_size(&part->rows) + hashindex_size(&part->row_index);
    c->size = sizeof *part + c->index_size + symdb_size(part->db) + part->bytes.size +
              vec_size(&part->pieces) + vec_size(&part->pages) + vec_size(&part->page_groups);
    c->symbols = symdb_mark(part->db);
    c->lines = part->db->lines.len;
    c->text = text_of(&part->db->strings);
    c->series = series_count(&part->series);
    c->distinct_label_text = text_of(&part->series.strings);
    c->labels = part->series.postings.len;
    size_t days = c->rows ? (size_t)(day_of(part->times.max) - day_of(part->times.min)) + 1 : 0;
    c->days = days < c->rows ? days : c->rows;
}

void head_unlock_part(struct head *head, struct head_part *part) {
    measure(part);
    struct head_weight weight = head_weigh(&part->content);
    pthread_mutex_lock(&head->lock);
    head_weight_replace(&head->weight, part->weight, weight);
    part->weight = weight;
    head->size = head->weight.size;
    if (head->largest_part < weight.size)
        head->largest_part = weight.size;
    pthread_mutex_unlock(&head->lock);
    pthread_rwlock_unlock(&part->lock);
}

struct head_weight head_weight_of(struct head *head) {
    pthread_mutex_lock(&head->lock);
    struct head_weight weight = head->weight;
    pthread_mutex_unlock(&head->lock);
    return weight;
}

struct head_weight head_weight_of_tenant(struct head *head, struct str tenant) {
    struct head_weight sum = {0};
    pthread_mutex_lock(&head->lock);
    for (size_t i = 0; i < head->parts.len; i++)
        if (str_equal(head->parts.at[i]->tenant, tenant))
            head_weight_replace(&sum, (struct head_weight){0}, head->parts.at[i]->weight);
    pthread_mutex_unlock(&head->lock);
    return sum;
}

void head_trim(struct head *head) {
    struct head_part *part;
    for (size_t i = 0; (part = head_part_at(head, i)) != NULL; i++) {
        pthread_rwlock_wrlock(&part->lock);
        symdb_trim(part->db);
        head_unlock_part(head, part);
    }
}

static uint64_t hash_row(uint32_t series, int64_t time, const struct hash128 *id) {
    return hash_u64(hash_u64(hash_bytes(id, sizeof *id) ^ (uint64_t)time) ^ series);
}

static struct head_row *find_row(const struct head_part *part, uint32_t series, int64_t time,
                                 const struct hash128 *id, uint32_t visible) {
    struct hashindex_probe probe = hashindex_probe(&part->row_index, hash_row(series, time, id));
    for (uint32_t i; hashindex_next(&probe, &i);) {
        struct head_row *row = &part->rows.at[i];
        if (row->group <= visible && row->row.series == series && row->row.time == time &&
            hash128_equal(&row->id, id))
            return row;
    }
    return NULL;
}

bool head_has_row(const struct head_part *part, uint32_t series, int64_t time,
                  const struct hash128 *id, uint32_t visible) {
    return find_row(part, series, time, id, visible) != NULL;
}

struct head_row *head_find_row(const struct head_part *part, uint32_t series, int64_t time,
                               const struct hash128 *id) {
    return find_row(part, series, time, id, HEAD_STAGED);
}

static bool keep_bytes(struct head_part *part, struct row *row, struct status *st) {
    size_t size = (size_t)row->column.size + row->span_size;
    char *bytes = arena_array(&part->bytes, size + BITPACK_PADDING, 1, st);
    if (bytes)
        row->column.bytes = memcpy(bytes, row->column.bytes, size);
    return bytes != NULL;
}

bool head_add_row(struct head_part *part, struct head_row row, size_t spans, struct status *st) {
    if ((!part->pages.len && !keep_bytes(part, &row.row, st)) || !vec_reserve(&part->rows, 1, st) ||
        !vec_resize(&part->last_rows, series_count(&part->series), st) ||
        !hashindex_add(&part->row_index, hash_row(row.row.series, row.row.time, &row.id),
                       part->rows.len, st))
        return false;
    row.previous = part->last_rows.at[row.row.series];
    part->rows.at[part->rows.len++] = row;
    part->last_rows.at[row.row.series] = (uint32_t)part->rows.len;
    head_content_add_row(&part->content, row.row.column.count, spans,
                         (size_t)row.row.column.size + row.row.span_size);
    time_range_add(&part->times, (struct time_range){row.row.time, row.row.time});
    return true;
}
