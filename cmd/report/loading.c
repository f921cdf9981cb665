#include "cmd/report/loading.h"

#include "cmd/memory.h"
#include "cmd/operand.h"
#include "pkg/codec/when.h"
#include "pkg/model/default_type.h"
#include "pkg/model/timeline.h"

struct file {
    struct format_result result; /* its profiles are freed once they are stored */
    struct ingest_report report;
    int64_t time, duration;
    double divisor;
};

struct loader {
    const struct loading_request *request;
    struct loaded *out;
    struct ingester ingester;
    struct file *files;
    size_t read_first; /* this many were read before the type was chosen */
};

static bool holds_type(const struct format_result *file, const struct profile *profile,
                       const struct profile_type *type) {
    for (size_t i = 0; i < profile->types.len; i++) {
        struct profile_type own = ingest_file_type(file, profile, i);
        if (profile_type_equal(&own, type))
            return true;
    }
    return false;
}

static bool keep_type(struct loaded *out, const struct profile_type *type, struct status *st) {
    return arena_str(&out->text, type->name, &out->type.name, st) &&
           arena_str(&out->text, type->sample_type, &out->type.sample_type, st) &&
           arena_str(&out->text, type->unit, &out->type.unit, st) &&
           arena_str(&out->text, type->period_type, &out->type.period_type, st) &&
           arena_str(&out->text, type->period_unit, &out->type.period_unit, st);
}

/* Settles what is measured, by the first file. */
static bool choose_type(struct loader *l, struct status *st) {
    const struct format_result *file = &l->files[0].result;
    struct types types = {0};
    const struct profile_type *chosen = NULL;
    if (ingest_file_types(file, &types, st)) {
        const struct profile *first = file->profiles.at[0];
        struct profile_type by_default =
            first->types.len ? ingest_file_type(file, first, default_type_of(first)) : types.at[0];
        struct type_wish wish = l->request->type;
        chosen = wish.word.len ? types_choose(&types, wish.word, "--type", st)
                               : types_choose_like(&types, wish.like ? wish.like : &by_default, st);
    }
    for (size_t i = file->profiles.len; chosen && i--;)
        if (holds_type(file, file->profiles.at[i], chosen))
            l->out->period = file->profiles.at[i]->period;
    bool ok = chosen && keep_type(l->out, chosen, st);
    vec_release(&types);
    return ok || status_wrap(st, "%s", operand_name(l->request->paths[0]));
}

/* What a file has of the chosen type. */
static const struct profile_type *find_type(const struct loader *l, const struct types *types,
                                            struct status *st) {
    const struct profile_type *chosen = &l->out->type;
    const struct profile_type *found = types_choose_like(types, chosen, st);
    if (!found || (str_equal(found->sample_type, chosen->sample_type) &&
                   str_equal(found->unit, chosen->unit)))
        return found;
    status_set(st, STATUS_INVALID_ARGUMENT, "its %.*s in %.*s cannot be added to %.*s in %.*s",
               STR_ARG(found->sample_type), STR_ARG(found->unit), STR_ARG(chosen->sample_type),
               STR_ARG(chosen->unit));
    return NULL;
}

static bool check_sides(const struct types *types, struct status *st) {
    return types_choose(types, STR(LOADING_BEFORE), "--type", st) ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "it has only one side: give two files, or one that is folded text with two "
                       "columns or a double flamebearer");
}

/* Lists the profiles that have the chosen type in `wanted`, which borrows them. */
static bool pick_profiles(const struct loader *l, const struct format_result *file,
                          struct profile_list *wanted, struct status *st) {
    struct types types = {0};
    bool both = l->request->both_sides, ok = false;
    if (!ingest_file_types(file, &types, st))
        goto done;
    if (both && !check_sides(&types, st))
        goto done;
    const struct profile_type *type = find_type(l, &types, st);
    ok = type != NULL;
    for (size_t i = 0; ok && i < file->profiles.len; i++)
        if (both || holds_type(file, file->profiles.at[i], type))
            ok = vec_push(wanted, file->profiles.at[i], st);
done:
    vec_release(&types);
    return ok;
}

/* Times and labels split a profile into rows, so they are kept only for a filter that needs them.
 */
static bool prepare(const struct filters *filters, struct profile *profile, struct status *st) {
    if (filters->has_range && profile->samples.len && !profile->offsets.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "--range cannot be applied, as its samples have no times");
    if (!filters->has_range)
        vec_release(&profile->offsets);
    for (size_t i = 0; !filters->selector.len && i < profile->samples.len; i++)
        profile->samples.at[i].label_count = 0;
    return true;
}

static bool store_file(const struct loader *l, size_t i, unsigned lane, struct status *st) {
    struct file *file = &l->files[i];
    const struct filters *filters = l->request->filters;
    struct format_result wanted = {.format = file->result.format};
    if (filters->processes.len && wanted.format != &format_nflxprofile &&
        wanted.format != &format_perf)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "--pid-comm cannot be applied, as %s has no process frames",
                           wanted.format->name);
    bool ok = pick_profiles(l, &file->result, &wanted.profiles, st);
    if (ok) {
        struct timeline extent = timeline_of(&file->result.profiles);
        file->time = file->result.profiles.at[0]->foreign_clock ? 0 : extent.start;
        file->duration = when_add(extent.end, when_scale(extent.start, -1));
        file->divisor = file->result.profiles.at[0]->divisor;
        int64_t within_second = (extent.start % CLOCK_SECOND + CLOCK_SECOND) % CLOCK_SECOND;
        timeline_start_at(&file->result.profiles, LOADING_EPOCH + within_second);
    }
    for (size_t j = 0; ok && j < wanted.profiles.len; j++)
        ok = prepare(filters, wanted.profiles.at[j], st);
    /* Each service has its own symbols, so files share one unless a filter may tell them apart. */
    struct str service =
        filters->selector.len ? operand_service(l->request->paths[i]) : STR("files");
    struct ingest_file_place place = {
        l->out->tenants.at[lane], service,
        .only_type = l->request->both_sides ? STR("") : l->out->type.sample_type};
    if (ok)
        ok = ingest_file(&l->ingester, place, NULL, &wanted, &file->report, st);
    vec_release(&wanted.profiles);
    return ok;
}

static bool read_file(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    struct loader *l = arg;
    memory_prepare_thread();
    return operand_read(l->request->paths[i], &l->request->filters->reading, &l->files[i].result,
                        st);
}

static bool load_file(void *arg, size_t i, unsigned lane, struct status *st) {
    struct loader *l = arg;
    if (i >= l->read_first && !read_file(l, i, lane, st))
        return false;
    bool ok = store_file(l, i, lane, st);
    profile_list_release(&l->files[i].result.profiles);
    return ok || status_wrap(st, "%s", operand_name(l->request->paths[i]));
}

static bool open_store(struct loader *l, struct status *st) {
    struct loaded *out = l->out;
    struct pool *pool = l->request->pool;
    for (unsigned lane = 0; lane < pool_cores(pool); lane++) {
        const char *tenant = arena_printf(&out->text, st, "%04u", lane);
        if (!tenant || !vec_push(&out->tenants, str_from(tenant), st))
            return false;
    }
    out->store = store_open(&(struct store_options){.writes = true, .manual = true}, st);
    l->ingester = (struct ingester){
        .store = out->store,
        .pool = pool,
        .go_fixes = l->request->go_fixes,
        .for_files = true,
        .splits_snapshots = true,
    };
    return out->store;
}

/* The sum of the files' divisors. A file that states none counts as one instance, over its
 * duration. Gives 0 if the report would come to the same without it, or if a file has neither a
 * divisor nor a duration. */
static double add_divisors(const struct loader *l) {
    bool is_level = profile_type_is_level(&l->out->type);
    bool is_needed = is_level && l->request->count > 1;
    double sum = 0;
    for (const struct file *file = l->files; file < l->files + l->request->count; file++) {
        double of_one = is_level ? 1 : (double)file->duration / CLOCK_SECOND;
        if (file->divisor <= 0 && of_one <= 0)
            return 0;
        sum += file->divisor > 0 ? file->divisor : of_one;
        is_needed |= file->divisor > 0;
    }
    return is_needed ? sum : 0;
}

static void sum_up(const struct loader *l) {
    struct ingest_report sum = {0};
    l->out->divisor = add_divisors(l);
    for (size_t i = 0; i < l->request->count; i++) {
        const struct file *file = &l->files[i];
        operand_tell_notes(l->request->paths[i], &file->result.notes);
        ingest_report_add(&sum, &file->report);
        l->out->duration = when_add(l->out->duration, file->duration);
        if (file->time > 0 && (!l->out->time || file->time < l->out->time))
            l->out->time = file->time;
    }
    operand_tell_report(&sum);
}

bool loading_run(const struct loading_request *request, struct loaded *out, struct status *st) {
    struct loader l = {.request = request, .out = out};
    if (!open_store(&l, st) || !(l.files = mem_array(request->count, sizeof *l.files, st)))
        return false;
    struct pool *pool = request->pool;
    l.read_first = request->count < pool_cores(pool) ? request->count : pool_cores(pool);
    bool ok = pool_for(pool, l.read_first, read_file, &l, st) && choose_type(&l, st) &&
              pool_for(pool, request->count, load_file, &l, st);
    if (ok)
        sum_up(&l);
    for (size_t i = 0; i < request->count; i++)
        format_result_release(&l.files[i].result);
    mem_free(l.files);
    return ok;
}

void loaded_release(struct loaded *loaded) {
    store_close(loaded->store);
    vec_release(&loaded->tenants);
    arena_release(&loaded->text);
    *loaded = (struct loaded){0};
}
