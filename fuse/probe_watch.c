#include "fuse/probe_watch.h"

#include "fuse/probe_address.h"
#include "fuse/probe_touch.h"

enum {
    ENTRY_SLOT = 0,
    ENTRY_HITS = 3,
    HEADER_HITS = 32,
    FIRST_HITS = 3, /* for a byte; each new attempt gets twice as many */
    MAX_ATTEMPTS = 6,
    SCRATCH_ATTEMPTS = 1, /* a busy byte gives several trials at once */
    MISSES_BEFORE_IDLE = 4,
    RETHINK_PERIOD = 4,
    /* An access that has one place is tried in all its executions by a whole instance. */
    LONE_CELL_TRIALS = PROBE_TRIALS / 3,
};

typedef enum { WATCH_UNSURE, WATCH_MISSED, WATCH_PASSED, WATCH_CONFLICT } WatchResult;

/* The hits on one byte. */
typedef struct {
    Inquiry *inquiry;
    Question *question;
    Candidate candidate;
    Counters counters;
    const Breakpoint *header; /* or NULL */
    const BreakpointHit *hits;
    size_t hit_count;
    bool saw_read, saw_write, is_scratch;
} Trace;

/* A history may hold trials that no draw has asked for yet. They are kept by site and byte. */
static gpointer credit_key(int site, uint64_t address)
{
    return GSIZE_TO_POINTER(address ^ (uint64_t)site << USER_ADDRESS_BITS);
}

static int credits_at(const Inquiry *inquiry, gpointer key)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(inquiry->credits, key));
}

static void add_credit(Inquiry *inquiry, int site, uint64_t address)
{
    gpointer key = credit_key(site, address);
    g_hash_table_insert(inquiry->credits, key, GINT_TO_POINTER(credits_at(inquiry, key) + 1));
}

static bool claim_credit(Inquiry *inquiry, int site, uint64_t address)
{
    gpointer key = credit_key(site, address);
    int credits = credits_at(inquiry, key);
    if (credits > 0)
        g_hash_table_insert(inquiry->credits, key, GINT_TO_POINTER(credits - 1));
    return credits > 0;
}

static int hit_limit_of(const Candidate *candidate)
{
    return FIRST_HITS << (candidate->needs_reads ? candidate->attempts : 0);
}

/* Stores come first, since their histories hold the loads that meet them. */
static double urgency_of(const Inquiry *inquiry, const Question *question)
{
    const AccessSite *site = inquiry_site(inquiry, question);
    return (site && site->is_write ? 2.0 : 1.0) /
           (1 + question_trials(question) + question->watches);
}

static int most_urgent(const Inquiry *inquiry)
{
    int best = -1;
    for (int i = 0; i < (int)inquiry->questions->len; i++) {
        const Question *question = inquiry_question(inquiry, i);
        if (question->candidates->len && question_is_open(inquiry, question) &&
            (best < 0 ||
             urgency_of(inquiry, question) > urgency_of(inquiry, inquiry_question(inquiry, best))))
            best = i;
    }
    return best;
}

/* Edges first, then any from a stretch that has had no trial. */
static guint next_candidate(Inquiry *inquiry, const Question *question)
{
    guint chosen = g_rand_int_range(inquiry->random, 0, (int)question->candidates->len);
    for (guint i = 0; i < question->candidates->len; i++) {
        const Candidate *candidate = &g_array_index(question->candidates, Candidate, i);
        if (candidate->is_edge)
            return i;
        if (!(inquiry->tried_stretches >> candidate->stretch & 1))
            chosen = i;
    }
    return chosen;
}

static void choose_candidates(Watch *watch, Inquiry *inquiry)
{
    for (int chosen; watch->count < WATCHED_CELLS - watch->counts_iterations &&
                     (chosen = most_urgent(inquiry)) >= 0;) {
        Question *question = inquiry_question(inquiry, chosen);
        guint index = next_candidate(inquiry, question);
        Candidate candidate = g_array_index(question->candidates, Candidate, index);
        g_array_remove_index_fast(question->candidates, index);
        if (claim_credit(inquiry, question->site, candidate.address)) {
            question_pass(inquiry, question, candidate.stretch, &question->watched_trials);
            continue;
        }
        question->watches++;
        watch->questions[watch->count] = chosen;
        watch->candidates[watch->count++] = candidate;
    }
}

bool watch_start(Watch *watch, Inquiry *inquiry, Rig *rig)
{
    const Sighting *sighting = inquiry->sighting;
    uint64_t entry = sighting_entry_address(sighting), header = sighting_header_address(sighting);
    *watch = (Watch){.counts_iterations = inquiry->needs_header && header};
    if (entry)
        choose_candidates(watch, inquiry);
    int count = 0;
    rig->requests[count++] = sighting_request(sighting, BREAK_ON_EXECUTE, entry, ENTRY_HITS);
    rig->requests[ENTRY_SLOT].stack_bytes = 0;
    for (int i = 0; i < watch->count; i++) {
        const Candidate *candidate = &watch->candidates[i];
        rig->requests[count++] = sighting_request(
            sighting, candidate->needs_reads ? BREAK_ON_READ_OR_WRITE : BREAK_ON_WRITE,
            candidate->address, hit_limit_of(candidate));
    }
    if (watch->counts_iterations) {
        rig->requests[count] = sighting_request(sighting, BREAK_ON_EXECUTE, header, HEADER_HITS);
        rig->requests[count++].stack_bytes = 0;
    }
    if (watch->count > 0 && rig_start(rig, count))
        return true;
    for (int i = 0; i < watch->count; i++) {
        Question *question = inquiry_question(inquiry, watch->questions[i]);
        question->watches--;
        g_array_append_val(question->candidates, watch->candidates[i]);
    }
    return false;
}

static int hits_before(const Breakpoint *breakpoint, uint64_t time_ns)
{
    size_t count, before = 0;
    const BreakpointHit *hits = breakpoint_hits(breakpoint, &count);
    while (before < count && hits[before].time_ns < time_ns)
        before++;
    return (int)before;
}

bool watch_is_over(const Watch *watch, Rig *rig)
{
    int entries = rig_poll(rig, ENTRY_SLOT);
    return entries == ENTRY_HITS ||
           entries - hits_before(rig->slots[ENTRY_SLOT], rig->armed_ns) >= 2 ||
           rig_is_spent(rig, 1) || (watch->counts_iterations && rig_is_spent(rig, rig->count - 1));
}

/* One counter must number them all. Only differences matter, and they are small. */
static bool number_iterations(const Trace *trace, const GArray *traced, GArray *touches)
{
    unsigned common = ~0U;
    for (guint i = 0; i < traced->len; i++)
        common &= g_array_index(traced, TracedTouch, i).known_counters;
    if (!common && !trace->header && traced->len > 1) {
        trace->inquiry->needs_header = true;
        return false;
    }
    int counter = common ? __builtin_ctz(common) : 0;
    for (guint i = 0; i < traced->len; i++) {
        const TracedTouch *each = &g_array_index(traced, TracedTouch, i);
        Touch touch = each->touch;
        uint64_t travelled = (uint64_t)each->counters[counter] -
                             (uint64_t)g_array_index(traced, TracedTouch, 0).counters[counter];
        int64_t step = trace->counters.steps[counter];
        if (common)
            touch.iteration = (travelled >> 32 ? (int64_t)travelled : (int32_t)travelled) / step;
        if (i > 0 && touch.iteration < g_array_index(touches, Touch, i - 1).iteration)
            return false;
        g_array_append_val(touches, touch);
    }
    return true;
}

/* Returns false where some hit is not understood, so that the history has a gap. */
static bool collect_touches(Trace *trace, uint64_t from_ns, uint64_t until_ns, GArray *touches,
                            bool *is_vague)
{
    g_autofree PlacedHit *placed = g_new(PlacedHit, 1);
    g_autoptr(GArray) traced = g_array_new(false, false, sizeof(TracedTouch));
    for (size_t i = 0; i < trace->hit_count; i++) {
        const BreakpointHit *hit = &trace->hits[i];
        TracedTouch touch;
        if (hit->time_ns < from_ns || hit->time_ns > until_ns)
            continue;
        hit_place(placed, hit, true, trace->inquiry->sighting);
        if (placed->place == HIT_IN_FUNCTION || placed->place == HIT_ELSEWHERE)
            continue;
        if (placed->place == HIT_UNPLACED || !touch_trace(&touch, trace->inquiry, &trace->counters,
                                                          placed, trace->candidate.address))
            return false;
        touch.touch.iteration = trace->header ? hits_before(trace->header, hit->time_ns) : 0;
        trace->saw_read |= touch.touch.reads;
        trace->saw_write |= touch.touch.writes;
        *is_vague |= touch.is_vague;
        g_array_append_val(traced, touch);
    }
    return number_iterations(trace, traced, touches);
}

/* Cells that one access chose say little of another's, so such trials wait for that access to draw
 * the same cell. A store that starts at one place in every iteration has no others to choose. */
static void credit_site(const Trace *trace, int index)
{
    Inquiry *inquiry = trace->inquiry;
    Question *question = index == NO_SITE ? NULL : inquiry_question_about(inquiry, index);
    if (!question)
        return;
    const AccessSite *site = inquiry_site(inquiry, question);
    if (site->is_write && site->is_fixed && question != trace->question)
        question_pass(inquiry, question, ANY_STRETCH, &question->watched_trials);
    else
        add_credit(inquiry, index, trace->candidate.address);
    /* A load and a store of one instruction are one touch. */
    const AccessSite *before = index > 0 ? site - 1 : NULL;
    if (site->is_write && before && !before->is_write && before->point.block == site->point.block &&
        before->point.instruction == site->point.instruction)
        credit_site(trace, index - 1);
}

static void adopt_verdict(const Trace *trace, const CellHistory *history,
                          const CellVerdict *verdict)
{
    const GArray *sites = trace->inquiry->analysis->sites;
    for (guint i = 0; i < verdict->cleared->len; i++)
        credit_site(trace, g_array_index(verdict->cleared, int, i));
    for (guint i = 0; i < verdict->feeders->len; i++)
        if (g_array_index(verdict->feeders, int, i) != NO_SITE)
            site_at(sites, g_array_index(verdict->feeders, int, i))->feeds_load = true;
    for (int i = 0; i < history->count; i++) {
        const Touch *touch = &history->touches[i];
        if (touch->site == NO_SITE || !touch->writes)
            continue;
        AccessSite *store = site_at(sites, touch->site);
        store->is_private |= verdict->is_private && !store->is_local;
        store->feeds_load |= verdict->is_private && verdict->feeders->len > 0;
        store->may_collide |= verdict->is_reduced && !verdict->is_private && store->reduction;
    }
}

/* Unseen code may free and allocate, so only a value that passes between iterations is sure. */
static bool is_sure(const CellConflict *conflict, bool is_vague)
{
    bool is_unseen = conflict->source.site == NO_SITE || conflict->sink.site == NO_SITE;
    return !is_vague && (conflict->kind != DEPENDENCE_OUTPUT || !is_unseen);
}

/* Two accesses with different formulas that meet in one machine iteration of an unrolled loop. */
static bool may_hide_conflict(const Inquiry *inquiry, const CellHistory *history)
{
    for (int i = 1; inquiry_is_unrolled(inquiry) && i < history->count; i++) {
        const Touch *first = &history->touches[i - 1], *second = first + 1;
        if (first->iteration == second->iteration && (first->writes || second->writes) &&
            first->site != NO_SITE && second->site != NO_SITE &&
            !(first->is_fixed && second->is_fixed) &&
            !reductions_agree(first->reduction, second->reduction) &&
            !linear_equal(&site_at(inquiry->analysis->sites, first->site)->address,
                          &site_at(inquiry->analysis->sites, second->site)->address))
            return true;
    }
    return false;
}

static WatchResult judge_instance(Trace *trace, uint64_t from_ns, uint64_t until_ns,
                                  CellHistory history)
{
    g_autoptr(GArray) touches = g_array_new(false, false, sizeof(Touch));
    bool is_whole = history.sees_start && history.sees_end, is_vague = false;
    if (!collect_touches(trace, from_ns, until_ns, touches, &is_vague))
        return WATCH_UNSURE;
    if (!trace->candidate.needs_reads)
        return is_whole && touches->len == 0 ? WATCH_PASSED : WATCH_UNSURE;
    history.touches = (const Touch *)touches->data;
    history.count = (int)touches->len;
    g_auto(CellVerdict) verdict = cell_history_judge(&history);
    if (verdict.has_conflict && !is_sure(&verdict.conflict, is_vague))
        return WATCH_UNSURE;
    if (verdict.has_conflict) {
        inquiry_add_conflict(trace->inquiry, &verdict.conflict, trace->candidate.address);
        return WATCH_CONFLICT;
    }
    trace->question->blind += may_hide_conflict(trace->inquiry, &history);
    adopt_verdict(trace, &history, &verdict);
    trace->is_scratch |= verdict.is_private;
    if (claim_credit(trace->inquiry, trace->question->site, trace->candidate.address))
        return WATCH_PASSED;
    return is_whole ? WATCH_MISSED : WATCH_UNSURE;
}

/* Splits the time in which every breakpoint concerned could see at the loop's entries. */
static WatchResult judge_trace(Trace *trace, const Breakpoint *entry, const Breakpoint *cell)
{
    uint64_t from_ns = 0, until_ns = UINT64_MAX, from, until;
    const Breakpoint *watchers[] = {entry, cell, trace->header};
    for (size_t i = 0; i < G_N_ELEMENTS(watchers) && watchers[i]; i++) {
        breakpoint_coverage(watchers[i], &from, &until);
        from_ns = MAX(from_ns, from);
        until_ns = MIN(until_ns, until);
    }
    size_t entry_count;
    const BreakpointHit *entries = breakpoint_hits(entry, &entry_count);
    trace->hits = breakpoint_hits(cell, &trace->hit_count);
    WatchResult result = WATCH_UNSURE;
    bool sees_start = false;
    for (size_t next = hits_before(entry, from_ns); result != WATCH_CONFLICT; next++) {
        bool sees_end = next < entry_count && entries[next].time_ns <= until_ns;
        uint64_t end_ns = sees_end ? entries[next].time_ns : until_ns;
        WatchResult found = judge_instance(
            trace, from_ns, end_ns, (CellHistory){.sees_start = sees_start, .sees_end = sees_end});
        result = MAX(result, found);
        if (!sees_end)
            break;
        from_ns = end_ns;
        sees_start = true;
    }
    return !trace->candidate.needs_reads && trace->saw_write ? WATCH_UNSURE : result;
}

/* Giving up on the busiest bytes would hide the likeliest conflicts, so it counts as blindness. */
static void try_again(Trace *trace, bool is_exhausted)
{
    Candidate *candidate = &trace->candidate;
    const AccessSite *site = inquiry_site(trace->inquiry, trace->question);
    if (!candidate->needs_reads && trace->saw_write)
        candidate->needs_reads = candidate->was_written = trace->question->touches_written = true;
    else if (candidate->needs_reads && is_exhausted && site && !site->is_write && trace->saw_read &&
             !trace->saw_write && !candidate->was_written)
        candidate->needs_reads = false;
    else
        candidate->attempts += is_exhausted;
    if (candidate->attempts < MAX_ATTEMPTS)
        g_array_append_val(trace->question->candidates, *candidate);
    else
        trace->question->blind++;
}

static bool finish_trace(Trace *trace, Rig *rig, int slot)
{
    Question *question = trace->question;
    const AccessSite *site = inquiry_site(trace->inquiry, question);
    bool is_lone = site && address_has_formula(site) && address_formula_places(site) == 1 &&
                   site->size <= 8 && !trace->candidate.needs_reads;
    WatchResult result = judge_trace(trace, rig->slots[ENTRY_SLOT], rig->slots[slot]);
    trace->inquiry->histories += result >= WATCH_PASSED;
    if (result == WATCH_PASSED) {
        question_pass(trace->inquiry, question, trace->candidate.stretch,
                      &question->watched_trials);
        question->watched_trials += is_lone ? LONE_CELL_TRIALS : 0;
        while (site && site->is_write && site->is_fixed &&
               claim_credit(trace->inquiry, question->site, trace->candidate.address))
            question->watched_trials++;
        /* Now and then fewer hits are tried, since one busy byte says little of the rest. */
        question->attempts =
            MAX(trace->candidate.attempts - (question->watches % RETHINK_PERIOD == 0),
                trace->is_scratch ? SCRATCH_ATTEMPTS : 0);
    } else if (result == WATCH_UNSURE) {
        try_again(trace, breakpoint_poll(rig->slots[slot]) == BREAKPOINT_EXHAUSTED);
    } else if (result == WATCH_CONFLICT) {
        question->conflicts += !trace->candidate.is_edge;
    } else if (!trace->candidate.is_edge) {
        question->drawn[trace->candidate.stretch] =
            MAX(question->drawn[trace->candidate.stretch] - 1, 0);
        question->misses++;
        question->may_be_idle |= !question->has_run && question->misses >= MISSES_BEFORE_IDLE;
    }
    return result >= WATCH_PASSED;
}

bool watch_finish(const Watch *watch, Inquiry *inquiry, Rig *rig)
{
    bool has_learnt = false;
    for (int i = 0; i < watch->count; i++) {
        Trace trace = {.inquiry = inquiry,
                       .question = inquiry_question(inquiry, watch->questions[i]),
                       .candidate = watch->candidates[i],
                       .counters = counters_of(inquiry),
                       .header = watch->counts_iterations ? rig->slots[rig->count - 1] : NULL};
        has_learnt |= finish_trace(&trace, rig, i + 1);
    }
    return has_learnt;
}
