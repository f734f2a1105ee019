/* Decides how a loop shares an array, a structure, a container, or the memory behind a pointer. */
#include "planner/accesses/path.h"
#include "planner/edits/sharing/section.h"
#include "planner/edits/sharing/subject.h"
#include "planner/source/expression.h"
#include "planner/source/update.h"

#include <string.h>

/* Private copies lie on the threads' stacks. */
static bool fits_on_stack(const Subject *subject)
{
    bool is_in_place = (subject->type->kind != TYPE_SEQUENCE || subject->type->extent) &&
                       subject->type->kind != TYPE_COLLECTION;
    uint64_t bytes = MAX(type_bytes(subject->type), subject->claim.bytes);
    if (!is_in_place)
        return true;
    if (!subject->claim.bytes && subject->type->element && !subject->type->extent)
        subject->sharing->unsized = subject->name;
    if (bytes <= THREAD_STACK_BYTES) {
        subject->sharing->private_bytes += bytes;
        return true;
    }
    g_autofree char *size = g_format_size(bytes);
    subject_refuse(subject,
                   "each thread needs its own `%s`, and %s is too much for its stack: allocate "
                   "one for each thread inside a parallel region",
                   subject->name, size);
    return false;
}

static bool holds_numbers(const Subject *subject)
{
    const Type *type = type_element(subject->type);
    while (type->kind == TYPE_ARRAY)
        type = type->element;
    return type_is_number(type) || (type->kind == TYPE_UNKNOWN && subject->dialect == DIALECT_C);
}

static void refuse_reduction(const Subject *subject, const UseSummary *uses)
{
    const Use *write = uses->fixed_write ? uses->fixed_write : uses->write;
    const char *name = subject->name;
    int line = write->position.line;
    if (strchr(write->path, '['))
        subject_refuse(
            subject,
            "iterations update the same elements of `%s` at line %d, which no clause "
            "can name: reduce through a plain pointer, as in `reduction(%s:p[:length])`, or give "
            "each thread its own copy and merge the copies after the loop",
            name, line, write->operation ? write->operation : "+");
    else
        subject_refuse(subject,
                       "iterations update the same part of `%s` at line %d: accumulate in plain "
                       "local numbers with a `reduction` clause, and store them after the loop",
                       name, line);
}

static void reduce_array(const Subject *subject)
{
    bool is_fortran = dialect_is_fortran(subject->dialect);
    if (!subject->own.operation || !holds_numbers(subject) ||
        (subject->type->kind != TYPE_ARRAY && !is_fortran)) {
        refuse_reduction(subject, &subject->own);
        return;
    }
    Fate fate = subject_fate(subject);
    g_autofree char *element =
        is_fortran ? NULL : section_of_element(subject->trace, subject->variable);
    if (subject_takes_clause(subject, &fate) && (element || fits_on_stack(subject)))
        subject_add(subject, CLAUSE_REDUCTION, element ? element : subject->name,
                    subject->own.operation);
}

static bool is_written_at(const TracedVariable *variable, const char *path)
{
    for (guint index = 0; index < variable->uses->len; index++)
        if (use_writes(traced_use(variable, index)) &&
            paths_overlap(traced_use(variable, index)->path, path))
            return true;
    return false;
}

/* The first use that may see an earlier iteration's store. The machine code vouches for memory
 * that it showed to be scratch, but not for parts that it could hold in registers. */
static const Use *carried_part(const Subject *subject)
{
    for (guint index = 0; index < subject->variable->uses->len; index++) {
        const Use *use = traced_use(subject->variable, index);
        bool is_vouched =
            subject->claim.is_scratch && (use->kind != USE_UPDATE || strchr(use->path, '*'));
        if (!is_vouched && use->kind != USE_WRITE && use->cover == COVER_NONE &&
            !path_indirections(use->path) && is_written_at(subject->variable, use->path))
            return use;
    }
    return NULL;
}

static bool needs_first_value(const Subject *subject, const Fate *fate)
{
    const Symbol *symbol = subject->variable->symbol;
    bool is_class = subject->dialect == DIALECT_CXX && subject->type->kind != TYPE_ARRAY;
    bool starts_as_zeros = symbol->scope == SCOPE_STATIC || symbol->scope == SCOPE_GLOBAL;
    bool reads_old = false;
    for (guint index = 0; index < subject->variable->uses->len; index++) {
        const Use *use = traced_use(subject->variable, index);
        reads_old |= use->kind != USE_WRITE && use->cover != COVER_WHOLE;
    }
    /* Watchpoints see only some cells, and could miss one that keeps its first value. */
    bool is_proved = subject->claim.is_scratch && subject->finding->evidence != EVIDENCE_PROBED;
    return is_class || subject->claim.needs_first_value ||
           (reads_old && (fate->is_set_elsewhere || (starts_as_zeros && !is_proved)));
}

static void refuse_live(const Subject *subject, const Fate *fate)
{
    g_autofree char *reader =
        fate->read_line ? g_strdup_printf("line %d", fate->read_line) : g_strdup("other code");
    subject_refuse(subject,
                   "iterations overwrite parts of `%s` (line %d), and %s may read what they leave: "
                   "if it is scratch, declare it inside the loop",
                   subject->name,
                   subject->own.write ? subject->own.write->position.line
                                      : subject->own.first->position.line,
                   reader);
}

static void privatise(const Subject *subject)
{
    const char *name = subject->name;
    Fate fate = subject_fate(subject);
    if (!subject_takes_clause(subject, &fate) || !fits_on_stack(subject))
        return;
    bool is_refilled = subject->variable->final_cover == COVER_WHOLE;
    bool keeps_last = fate.liveness != LIVENESS_DEAD && (is_refilled || subject->own.is_uniform);
    if (!keeps_last && fate.liveness != LIVENESS_DEAD) {
        refuse_live(subject, &fate);
        return;
    }
    if (subject->dialect == DIALECT_CXX && !type_is_copyable(subject->type)) {
        subject_refuse(
            subject,
            "each thread needs its own `%s`, which may not be copyable: declare it inside the loop",
            name);
        return;
    }
    if (needs_first_value(subject, &fate) ||
        (keeps_last && (!is_refilled || !loop_surely_runs(subject->loop))))
        subject_add(subject, CLAUSE_FIRSTPRIVATE, name, NULL);
    else if (!keeps_last)
        subject_add(subject, CLAUSE_PRIVATE, name, NULL);
    if (keeps_last)
        subject_add(subject, CLAUSE_LASTPRIVATE, name, NULL);
}

static bool packs_bits(const Type *type)
{
    for (; type->element; type = type->element)
        if (word_in(type->name, "vector") && word_in(type->element->name, "bool"))
            return true;
    return word_in(type->name, "bitset");
}

/* An array that only the loop reads can be erased with all its stores, which then go unseen. So
 * can a small object that an inlined library routine fills. */
static bool may_be_erased(const Subject *subject)
{
    enum { MAX_REGISTER_BYTES = 256 };
    const Symbol *symbol = subject->variable->symbol;
    const UseSummary *own = &subject->own;
    bool is_forwarded = own->unknown_write && own->read && own->first->kind == USE_WRITE &&
                        subject->type->kind == TYPE_ARRAY;
    bool is_filled = own->passed && own->passed->variation == VARIATION_NONE && !own->write &&
                     subject->dialect == DIALECT_CXX && symbol->scope == SCOPE_LOCAL &&
                     (subject->type->kind == TYPE_STRUCTURE || subject->type->extent) &&
                     type_is_copyable(subject->type) &&
                     type_bytes(subject->type) <= MAX_REGISTER_BYTES;
    return (is_filled ||
            (is_forwarded && (symbol->scope == SCOPE_LOCAL || symbol->scope == SCOPE_STATIC))) &&
           subject_fate(subject).liveness == LIVENESS_DEAD;
}

void decide_aggregate(const Subject *subject)
{
    const UseSummary *own = &subject->own;
    bool collides = own->fixed_write || subject->claim.is_scratch || subject->claim.is_reduced;
    if (!collides && own->write && packs_bits(subject->type)) {
        subject_refuse(subject, "neighbouring elements of `%s` share a word: store them as `char`",
                       subject->name);
        return;
    }
    if (!collides && !may_be_erased(subject))
        return;
    const Use *carried = carried_part(subject);
    if (!own->write && subject->claim.is_reduced)
        subject_refuse(subject,
                       "the call at line %d adds to `%s`: give each thread its own copy, and merge "
                       "the copies after the loop",
                       own->passed->position.line, subject->name);
    else if (own->operation || subject->claim.is_reduced ||
             (carried && carried->kind == USE_UPDATE))
        reduce_array(subject);
    else if (carried)
        subject_refuse(subject,
                       "line %d may read a part of `%s` that an earlier iteration wrote: if it is "
                       "scratch, declare it inside the loop",
                       carried->position.line, subject->name);
    else if (!collides && subject->variable->symbol->scope == SCOPE_STATIC)
        subject_refuse(
            subject,
            "iterations may write the same elements of `%s`, which only this loop reads: "
            "declare it inside the loop",
            subject->name);
    else
        privatise(subject);
}

static void reduce_pointee(const Subject *subject)
{
    const char *name = subject->name;
    const UseSummary *uses = &subject->pointed;
    if (!uses->operation || subject->type->kind != TYPE_POINTER || subject->type->name ||
        subject->own.write || dialect_is_fortran(subject->dialect) || !holds_numbers(subject) ||
        subject->variable->symbol->scope == SCOPE_MEMBER) {
        refuse_reduction(subject, uses);
        return;
    }
    Fate fate = subject_fate(subject);
    if (!subject_takes_clause(subject, &fate) || !fits_on_stack(subject))
        return;
    Section section =
        section_of(subject->sources, subject->loop, subject->trace, subject->variable);
    if (!section.text) {
        subject_refuse(
            subject,
            "add `reduction(%s:%s[:length])` with the number of elements, which the text "
            "does not give",
            uses->operation, name);
        return;
    }
    if (section.is_assumed)
        subject_refuse(subject,
                       "add `reduction(%s:%s)` if every element that the loop updates lies in that "
                       "section, which the text does not prove",
                       uses->operation, section.text);
    else if (section_is_honoured(subject->variable->symbol))
        subject_add(subject, CLAUSE_REDUCTION, section.text, uses->operation);
    else
        subject_refuse(subject,
                       "copy `%s` to a local pointer, and add `reduction(%s:%s)` for that: clang "
                       "leaves a global's section shared",
                       name, uses->operation, section.text);
    g_free(section.text);
}

void decide_pointee(const Subject *subject)
{
    const UseSummary *uses = &subject->pointed;
    const UseSummary *own = &subject->own;
    /* A claim is about a pointer's target where the variable itself could not have earned it. */
    bool is_claimed = (subject->claim.is_scratch || subject->claim.is_reduced) &&
                      (subject->type->kind == TYPE_POINTER || !own->write || uses->unknown_write);
    const Use *write = uses->fixed_write ? uses->fixed_write : uses->write;
    write = write ? write : uses->passed;
    if (!write || (!uses->fixed_write && !is_claimed))
        return;
    if (uses->write && (uses->operation || subject->claim.is_reduced || write->kind == USE_UPDATE))
        reduce_pointee(subject);
    else if (!uses->read && !uses->passed)
        subject_refuse(
            subject,
            "iterations may store to the same place through `%s` at line %d: set a local "
            "variable in the loop, and store it afterwards",
            subject->name, write->position.line);
    else
        subject_refuse(
            subject,
            "all iterations use the memory behind `%s` as scratch (line %d), and no clause "
            "copies that: allocate it inside the loop, or once for each thread in a parallel "
            "region",
            subject->name, write->position.line);
}
