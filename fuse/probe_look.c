#include "fuse/probe_look.h"

#include "fuse/frame_binding.h"
#include "fuse/probe_address.h"
#include "static/abi.h"
#include "static/dependence.h"

enum { REACH_MARGIN = 64, LONGEST_REACH = 1 << 20, RED_ZONE_BYTES = 128 };

void look_clear(Look *look)
{
    loop_analysis_free(look->own);
    binding_free(look->binding);
    memory_clear(&look->memory);
}

bool look_open(Look *look, const Inquiry *inquiry, const Observation *observation, int frame)
{
    const LoopAnalysis *first = inquiry->analysis;
    *look = (Look){observation, frame, .memory = observation_memory(observation, true)};
    look->is_innermost = frame_locate(inquiry->graph, observation, frame, &look->point) == 0;
    look->binding = frame_bind(inquiry->models, inquiry->graph, observation, frame, &look->memory,
                               LOOP_CALLER_DEPTH);
    if (!look->binding)
        return false;
    look->own = loop_analysis_new(inquiry->graph, first->instance->loop, look->binding,
                                  &first->statement, first->latencies);
    Instance *instance = look->own->instance;
    int64_t last = instance_trips(instance, instance->loop)->last_bound;
    look->is_familiar = loop_analysis_signature(look->own) == inquiry->signature;
    look->stretch = inquiry->stretch;
    /* An instance that starts at its sample is taken to end where the first one did. */
    int64_t whole =
        instance->is_partial ? instance_trips(first->instance, instance->loop)->last_bound : last;
    double done = (double)(instance->sampled_iteration + whole - last) + 0.5;
    if (instance->sampled_iteration >= 0 && last < UNBOUNDED)
        look->stretch = (int)CLAMP(done * inquiry->stretch_count / ((double)whole + 1), 0,
                                   inquiry->stretch_count - 1);
    return true;
}

/* The instance that was replayed knows most, but its addresses may not be this one's. */
static LoopAnalysis *look_analysis(Look *look, const Inquiry *inquiry)
{
    if (look->is_familiar)
        return inquiry->analysis;
    if (!look->is_tested)
        loop_analysis_test(look->own);
    look->is_tested = true;
    return look->own;
}

/* An access of unknown extent is taken to stay within its reach until one of its own trials shows
 * otherwise. */
static bool may_reach(const Inquiry *inquiry, const AccessSite *site, Interval byte)
{
    int index = sites_find(inquiry->analysis->sites, site);
    const Question *question = index == NO_SITE ? NULL : inquiry_question_about(inquiry, index);
    return intervals_meet(site->bytes, byte) &&
           (!question || address_has_formula(site) || intervals_meet(question->reach, byte));
}

/* Whether another iteration could conflict with an access at a byte outside the scratch. Where the
 * byte is known to be the iteration's own, `owner` is an access that makes it so. */
static bool has_rival_at(const Inquiry *inquiry, const LoopAnalysis *analysis,
                         const AccessSite *site, const AccessSite *owner, uint64_t address)
{
    Interval byte = {(int64_t)address, (int64_t)address};
    for (int i = 0; i < (int)analysis->sites->len; i++) {
        const AccessSite *other = site_at(analysis->sites, i);
        if ((other->is_write || site->is_write || owner) && !other->is_local &&
            !reductions_agree(site->reduction, other->reduction) &&
            may_reach(inquiry, other, byte) &&
            sites_may_conflict(inquiry->graph, other, owner ? owner : site))
            return true;
    }
    return false;
}

/* An access that moves with the loop, and is at a byte in the iteration that a look is in. */
static const AccessSite *find_owner(const Look *look, uint64_t address)
{
    int64_t iteration = look->own->instance->sampled_iteration;
    bool is_exact;
    for (int i = 0; iteration >= 0 && i < (int)look->own->sites->len; i++)
        if (address_owner(site_at(look->own->sites, i), address, &is_exact) == iteration)
            return site_at(look->own->sites, i);
    return NULL;
}

/* An access that every iteration makes needs no watchpoint to show when it comes to a byte. */
static bool address_conflicts(Inquiry *inquiry, Question *question, const Look *look,
                              uint64_t address)
{
    Instance *instance = look->own->instance;
    const AccessSite *site = inquiry_site(inquiry, question);
    Touch drawn = {question->site, site->point, instance->sampled_iteration,
                   .writes = site->is_write};
    for (int i = 0; drawn.iteration >= 0 && i < (int)look->own->sites->len; i++) {
        const AccessSite *other = site_at(look->own->sites, i);
        bool is_exact = false;
        Touch known = {NO_SITE, other->point, address_owner(other, address, &is_exact),
                       .writes = other->is_write};
        if (known.iteration < 0 || known.iteration == drawn.iteration || !is_exact ||
            !(known.writes || drawn.writes) ||
            !instance_always_runs(instance, other->point.block, instance->loop))
            continue;
        known.site = sites_find(inquiry->analysis->sites, other);
        if (known.site == NO_SITE ||
            reductions_agree(site->reduction,
                             site_at(inquiry->analysis->sites, known.site)->reduction))
            continue;
        CellConflict conflict = known.iteration < drawn.iteration ? cell_conflict(&known, &drawn)
                                                                  : cell_conflict(&drawn, &known);
        inquiry_add_conflict(inquiry, &conflict, address);
        question->conflicts++;
        return true;
    }
    return false;
}

/* An access that starts at one place in every iteration stays near it, and any other may go
 * anywhere. What was cleared for being out of its reach was cleared too soon. */
static void extend_reach(Inquiry *inquiry, Question *stray, uint64_t address)
{
    const AccessSite *site = inquiry_site(inquiry, stray);
    Interval byte = {(int64_t)address, (int64_t)address};
    if (intervals_meet(stray->reach, byte))
        return;
    Interval reach = interval_union(stray->reach, byte);
    int64_t margin = reach.high - reach.low + REACH_MARGIN;
    stray->reach = site->is_fixed && margin < LONGEST_REACH && !address_has_formula(site)
                       ? (Interval){reach.low - margin, reach.high + margin}
                       : INTERVAL_ALL;
    for (guint i = 0; !address_has_formula(site) && i < inquiry->questions->len; i++) {
        Question *other = inquiry_question(inquiry, i);
        const AccessSite *rival = inquiry_site(inquiry, other);
        if (rival && other->trusts_reaches && (site->is_write || rival->is_write)) {
            other->plain_trials = 0;
            other->has_edges = false;
            memset(other->drawn, 0, sizeof other->drawn);
        }
    }
}

static bool is_in_callee_frames(const Look *look, uint64_t address)
{
    const ObservedFrame *frame = &look->observation->frames[look->frame];
    return address >= look->observation->stack_address - RED_ZONE_BYTES &&
           address < frame->registers[abi.stack_pointer];
}

static bool address_settles(Inquiry *inquiry, Question *question, Look *look, uint64_t address,
                            bool is_current)
{
    AccessSite *site = inquiry_site(inquiry, question);
    LoopAnalysis *analysis = look_analysis(look, inquiry);
    int index = sites_find(analysis->sites, site);
    if (is_in_callee_frames(look, address))
        return true;
    int filler = index == NO_SITE ? NO_SITE : dependences_find_filler(analysis, index, address);
    if (filler != NO_SITE) {
        filler = sites_find(inquiry->analysis->sites, site_at(analysis->sites, filler));
        if (filler != NO_SITE)
            site_at(inquiry->analysis->sites, filler)->is_private = true;
        return true;
    }
    question->trusts_reaches = true;
    const AccessSite *owner =
        is_current && !inquiry_is_unrolled(inquiry) ? find_owner(look, address) : NULL;
    if (owner && !has_rival_at(inquiry, look->own, site, owner, address))
        return true;
    extend_reach(inquiry, question, address);
    return index != NO_SITE &&
           !has_rival_at(inquiry, analysis, site_at(analysis->sites, index), NULL, address);
}

/* A slot or a global that was read after the sample may have moved on since. */
static bool is_from_one_moment(const Inquiry *inquiry, const AccessSite *site, const Look *look)
{
    ValueId place = graph_value(inquiry->graph, site->value)->arguments[ACCESS_ADDRESS];
    uint64_t address;
    return !binding_has_read_late(look->binding) ||
           binding_evaluate(look->binding, place, EVALUATE_EXACTLY, &address);
}

void look_try_address(Inquiry *inquiry, Question *question, Look *look, uint64_t address,
                      DrawKind kind)
{
    const AccessSite *site = inquiry_site(inquiry, question);
    bool is_edge = kind == DRAWN_AT_EDGE;
    bool is_current = kind == DRAWN_NOW && site && is_from_one_moment(inquiry, site, look);
    if (address >> USER_ADDRESS_BITS || address == 0 ||
        (!site && is_in_callee_frames(look, address)))
        return;
    bool is_settled = site && address_settles(inquiry, question, look, address, is_current);
    if (!is_settled && is_current && address_conflicts(inquiry, question, look, address))
        return;
    Candidate candidate = {address, look->stretch, question->attempts,
                           .needs_reads = !site || site->is_write || question->touches_written,
                           .is_edge = is_edge};
    question->drawn[look->stretch] += !is_edge;
    if (!is_settled)
        g_array_append_val(question->candidates, candidate);
    else if (!is_edge)
        question_pass(inquiry, question, look->stretch, &question->plain_trials);
}

/* One carried cell in a large buffer is too rare for chance to find. It is mostly at an end,
 * or where the replay saw a load that no store came before. */
void look_try_edges(Inquiry *inquiry, Question *question, Look *look)
{
    const AccessSite *site = inquiry_site(inquiry, question);
    if (!site || question->has_edges || !look->is_familiar)
        return;
    Interval bytes = site->bytes;
    bool is_whole_object = site->object.owner && !address_has_formula(site) &&
                           bytes.high - bytes.low + 1 == site->object.end - site->object.begin;
    if (interval_is_bounded(bytes) && bytes.high - bytes.low >= site->size && !is_whole_object &&
        !site->stride) {
        look_try_address(inquiry, question, look, bytes.low, DRAWN_AT_EDGE);
        look_try_address(inquiry, question, look, bytes.high, DRAWN_AT_EDGE);
    }
    if (site->needs_first_value)
        look_try_address(inquiry, question, look, site->exposed_byte, DRAWN_AT_EDGE);
    question->has_edges = true;
}
