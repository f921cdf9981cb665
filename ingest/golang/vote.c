/* Chooses the callers of each context.
 *
 * A witness votes for its whole path up to a true root, with its number of samples. One that is cut
 * itself votes only as strongly as its own callers are believed, and the rest of its weight counts
 * against every choice. The context that is one location shorter votes too, so a few witnesses of a
 * long context overrule a doubtful short one only by agreeing over several locations. A choice is
 * believed by its share of all the weight. It is all in integers, to be the same everywhere. */
#include "ingest/golang/repair.h"

enum {
    CERTAIN = 1 << 16,
    SHORTER_WEIGHT = 4, /* in samples */
    DOUBT = 1,          /* the weight against a root alone: one shared location is no proof */
    ROUNDS = 2,         /* the second is for contexts that depend on each other */
};

struct belief {
    uint64_t hash; /* of the path */
    uint32_t path;
    uint32_t strength; /* up to CERTAIN */
};

struct election {
    const struct evidence *evidence;
    struct verdicts *verdicts;
    struct belief *beliefs; /* by context */
    uint32_t enough;        /* strength to act on */
    bool stop_at_entry;
};

struct vote {
    uint64_t hash, weight;
};

/* The callers that a witness shows; *above is what is believed of the rest. */
static inline const struct stretch *
callers_seen(const struct election *e, const struct witness *witness, const struct belief **above) {
    const struct call_site *site = &e->evidence->sites.at[witness->site];
    bool stops = e->stop_at_entry && site->to_entry.length;
    *above = &e->beliefs[stops ? CONTEXT_WHOLE : witness->context];
    return stops ? &site->to_entry : &site->to_top;
}

static inline struct vote vote_of(const struct election *e, const struct witness *witness) {
    const struct belief *above;
    const struct stretch *seen = callers_seen(e, witness, &above);
    return (struct vote){above->hash * seen->scale + seen->hash,
                         (uint64_t)above->strength * witness->weight};
}

/* Boyer and Moore's vote, weighted: the witness of a path that has a majority, if any path has.
 * NULL stands for `lead`, the vote that it starts with. */
static const struct witness *find_leader(const struct election *e, const struct context *context,
                                         struct vote lead) {
    const struct witness *leader = NULL;
    for (uint32_t i = 0; i < context->witness_count; i++) {
        const struct witness *witness = &e->evidence->witnesses.at[context->first_witness + i];
        struct vote vote = vote_of(e, witness);
        if (vote.hash == lead.hash && lead.weight) {
            lead.weight += vote.weight;
        } else if (vote.weight <= lead.weight) {
            lead.weight -= vote.weight;
        } else {
            lead = (struct vote){vote.hash, vote.weight - lead.weight};
            leader = witness;
        }
    }
    return leader;
}

/* The path that `witness` votes for; one that would be too long is left at path 0. */
static bool add_path(struct election *e, const struct witness *witness, uint32_t *path,
                     struct status *st) {
    const struct belief *above;
    const struct stretch *seen = callers_seen(e, witness, &above);
    struct callers callers = {.node = seen->node,
                              .length = seen->length,
                              .above = above->path,
                              .depth = e->verdicts->paths.at[above->path].depth + seen->length};
    *path = callers.depth < REPAIR_MAX_DEPTH ? (uint32_t)e->verdicts->paths.len : 0;
    return !*path || vec_push(&e->verdicts->paths, callers, st);
}

static bool decide(struct election *e, uint32_t index, struct status *st) {
    const struct context *context = &e->evidence->contexts.at[index];
    struct belief shorter = e->beliefs[context->shorter], belief = shorter;
    struct vote prior = {shorter.hash, (uint64_t)shorter.strength * SHORTER_WEIGHT};
    const struct witness *leader = find_leader(e, context, prior);
    if (leader) {
        belief.hash = vote_of(e, leader).hash;
        if (!add_path(e, leader, &belief.path, st))
            return false;
    }
    uint64_t in_favour = belief.hash == prior.hash ? prior.weight : 0;
    uint64_t all = context->shorter == CONTEXT_UNKNOWN ? DOUBT : SHORTER_WEIGHT;
    for (uint32_t i = 0; i < context->witness_count; i++) {
        const struct witness *witness = &e->evidence->witnesses.at[context->first_witness + i];
        struct vote vote = vote_of(e, witness);
        in_favour += vote.hash == belief.hash ? vote.weight : 0;
        all += witness->weight;
    }
    belief.strength = belief.path ? (uint32_t)(in_favour / all) : 0;
    e->beliefs[index] = belief;
    return true;
}

struct visit {
    uint32_t context, step; /* step 0 is the shorter context; then come the witnesses' */
};

/* Lists the contexts so that each follows those that it depends on, as far as cycles allow. */
static bool order_contexts(const struct evidence *evidence, struct ids *order, struct status *st) {
    size_t count = evidence->contexts.len;
    bool *seen = mem_array(count, sizeof *seen, st);
    struct visit *stack = seen ? mem_array_raw(count, sizeof *stack, st) : NULL;
    bool ok = stack && vec_reserve(order, count, st);
    for (uint32_t start = CONTEXT_UNKNOWN + 1; ok && start < count; start++) {
        size_t depth = !seen[start];
        stack[0] = (struct visit){start, 0};
        for (seen[start] = true; depth;) {
            struct visit *top = &stack[depth - 1];
            const struct context *context = &evidence->contexts.at[top->context];
            if (top->step > context->witness_count) {
                order->at[order->len++] = stack[--depth].context;
                continue;
            }
            uint32_t next =
                top->step ? evidence->witnesses.at[context->first_witness + top->step - 1].context
                          : context->shorter;
            top->step++;
            if (next > CONTEXT_UNKNOWN && !seen[next]) {
                seen[next] = true;
                stack[depth++] = (struct visit){next, 0};
            }
        }
    }
    mem_free(seen);
    mem_free(stack);
    return ok;
}

static bool run_election(struct election *e, const struct ids *order, struct status *st) {
    size_t count = e->evidence->contexts.len;
    memset(e->beliefs, 0, count * sizeof *e->beliefs);
    e->beliefs[CONTEXT_WHOLE].strength = CERTAIN;
    for (unsigned round = 0; round < ROUNDS; round++)
        for (size_t i = 0; i < order->len; i++)
            if (!decide(e, order->at[i], st))
                return false;
    uint32_t *chosen = e->verdicts->path_of_context.at;
    for (size_t i = 0; i < count; i++)
        if (!chosen[i] && e->beliefs[i].strength >= e->enough)
            chosen[i] = e->beliefs[i].path;
    return true;
}

static bool has_inner_entry(const struct evidence *evidence) {
    for (size_t i = 0; i < evidence->sites.len; i++)
        if (evidence->sites.at[i].to_entry.length)
            return true;
    return false;
}

bool repair_vote(const struct evidence *evidence, const struct pass *pass,
                 struct verdicts *verdicts, struct status *st) {
    struct election e = {
        .enough = CERTAIN * pass->percent / 100, .evidence = evidence, .verdicts = verdicts};
    struct ids order = {0};
    e.beliefs = mem_array_raw(evidence->contexts.len, sizeof *e.beliefs, st);
    bool ok = false;
    if (!e.beliefs || !vec_resize(&verdicts->paths, 1, st) ||
        !vec_resize(&verdicts->path_of_context, evidence->contexts.len, st))
        goto done;
    if (!order_contexts(evidence, &order, st) || !run_election(&e, &order, st))
        goto done;
    /* A function that starts goroutines may also be called, as in a pool that starts a goroutine
     * when no worker is free. Witnesses that part only above it still agree up to it. */
    if (pass->stops_at_entries && has_inner_entry(evidence)) {
        e.stop_at_entry = true;
        if (!run_election(&e, &order, st))
            goto done;
    }
    ok = true;
done:
    mem_free(e.beliefs);
    vec_release(&order);
    return ok;
}
