/* What is still to be learnt about one doubtful loop, and the trials made so far.
 *
 * A trial takes one execution of a doubtful access, finds the byte that it touched, and shows that
 * no other iteration conflicts there: from the address alone where that will do, or else from the
 * byte's history under a watchpoint. */
#pragma once

#include "fuse/probe_history.h"
#include "fuse/probe_hit.h"

enum {
    /* A conflict in one execution of twenty escapes this many trials less than once in 100. */
    PROBE_TRIALS = 90,
    STRETCHES = 10, /* trials must come from every tenth of the loop's iterations */
    ANY_STRETCH = -1,
    USER_ADDRESS_BITS = 47,
};

/* A byte that waits for its watchpoint. */
typedef struct {
    uint64_t address;
    int stretch;
    int attempts;
    bool needs_reads; /* a watchpoint on writes alone would not do */
    bool was_written;
    bool is_edge; /* an end of the access's extent, which no execution was drawn for */
} Candidate;

/* One doubtful access. */
typedef struct {
    int site;   /* NO_SITE for whatever an unseen callee writes */
    int copies; /* that unrolling made of it, each of which has a question of its own */
    int plain_trials, watched_trials; /* passed by the address alone, and by a history */
    int watches, misses;              /* a miss: the access did not come back to the byte */
    int attempts;                     /* that its last byte needed */
    double burden;                    /* its trials also stand for a rival's, at so many for one */
    int conflicts;
    int blind; /* its bytes that no watch could settle */
    int drawn[STRETCHES];
    int looks, lucky_looks; /* the samples that were asked for its address, and that had it */
    GArray *candidates;
    Interval reach; /* where it is taken to go, beside the scratch that each iteration fills */
    bool touches_written;  /* a load was seen at a byte that the loop writes */
    bool trusts_reaches;   /* some of its plain trials rest on the reach of others */
    bool has_edges;        /* the ends of its extent have been tried */
    bool may_be_idle;      /* it did not come to the bytes that its formula gave */
    bool has_run;          /* so silence cannot clear it */
    unsigned silent_spans; /* a bit for each stretch in which a breakpoint on it stayed silent */
} Question;

typedef struct {
    Sighting *sighting;
    ModelCache *models;
    Graph *graph; /* a reference of its own */

    /* The instance that raised the doubt, with what its replay found. */
    Observation *observation;
    Memory memory;
    Binding *binding;
    LoopAnalysis *analysis;
    uint64_t signature;
    bool lacks_values, ignores_replay;
    bool is_opaque;     /* it calls code that was not seen, so it can never be cleared */
    bool is_incomplete; /* it has a doubt that no trial can settle */

    bool needs_header; /* hits do not hold an induction variable */

    GArray *questions;
    GHashTable *credits; /* trials that watches gave a site at a byte, until a draw claims them */
    GRand *random;
    int stretch, looks_in_stretch; /* where the latest samples were */
    int stretch_count;             /* 1 where progress through the loop cannot be told */
    unsigned tried_stretches;
    int histories, conflicts;
    double first_seconds;

    Tally tally; /* the loop's, with the doubt settled */
    Finding description;
} Inquiry;

/* Whether probes could do anything about an analysis that ended in doubt. */
bool inquiry_is_possible(const LoopAnalysis *analysis);
/* `analysis` is of the instance that the frame is in. NULL where it cannot be made again. */
Inquiry *inquiry_new(Sighting *sighting, ModelCache *models, LoopAnalysis *analysis,
                     const Observation *observation, int frame);
void inquiry_free(Inquiry *inquiry);
/* Takes on the doubts of another instance. */
void inquiry_extend(Inquiry *inquiry, const LoopAnalysis *analysis);

static inline Question *inquiry_question(const Inquiry *inquiry, guint index)
{
    return &g_array_index(inquiry->questions, Question, index);
}

static inline AccessSite *inquiry_site(const Inquiry *inquiry, const Question *question)
{
    return question->site == NO_SITE ? NULL : site_at(inquiry->analysis->sites, question->site);
}

/* Then one machine iteration is several of the source's, which may conflict with each other. */
static inline bool inquiry_is_unrolled(const Inquiry *inquiry)
{
    return inquiry->sighting->loop_case->tally.model.unrolling.factor > 1;
}

static inline bool question_has_strayed(const Question *question)
{
    return question->reach.low <= question->reach.high;
}

Question *inquiry_question_about(const Inquiry *inquiry, int site);
/* The index that one instance's site has among another's, or NO_SITE. */
int sites_find(const GArray *sites, const AccessSite *site);

/* Whether it is worth more trials, now that the loop has run for as long as it has. */
bool question_is_open(const Inquiry *inquiry, const Question *question);
/* Whether its instances are so long that draws must be paced to cover them. */
bool inquiry_is_slow(const Inquiry *inquiry);
/* Whether more addresses are wanted from where the loop is now. */
bool question_wants_draws(const Inquiry *inquiry, const Question *question);
/* Counts a trial that was made in a stretch, in `plain_trials` or `watched_trials`. */
void question_pass(Inquiry *inquiry, Question *question, int stretch, int *trials);
/* The trials that stand, and those that would if every candidate passed. */
int question_trials(const Question *question);
bool question_lacks_draws(const Inquiry *inquiry, const Question *question);
void inquiry_add_conflict(Inquiry *inquiry, const CellConflict *conflict, uint64_t address);

/* Whether enough trials would make the loop parallel, and whether no doubt is left. */
bool inquiry_may_clear(const Inquiry *inquiry);
bool inquiry_is_cleared(const Inquiry *inquiry);
/* The loop's tally with what the trials add. It is valid until the next call. */
const Tally *inquiry_conclude(Inquiry *inquiry);
