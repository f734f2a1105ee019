/* One variable whose sharing is being decided. */
#include "planner/edits/sharing/subject.h"

#include "planner/accesses/path.h"

static void add_write(UseSummary *summary, const Use *use)
{
    summary->writes++;
    summary->write = summary->write ? summary->write : use;
    summary->is_uniform &= use->is_uniform && use->variation == VARIATION_NONE;
    summary->has_indexed_write |= use->variation == VARIATION_INDEXED;
    if (use->variation == VARIATION_NONE && !summary->fixed_write)
        summary->fixed_write = use;
    if (use->variation == VARIATION_UNKNOWN && !summary->unknown_write)
        summary->unknown_write = use;
}

UseSummary use_summary(const TracedVariable *variable, bool is_indirect)
{
    UseSummary summary = {.is_uniform = true};
    for (guint index = 0; index < variable->uses->len; index++) {
        const Use *use = traced_use(variable, index);
        if ((path_indirections(use->path) > 0) != is_indirect)
            continue;
        if (!summary.first) {
            summary.first = use;
            summary.operation = use->operation;
        }
        summary.operation = use->operation == summary.operation ? use->operation : NULL;
        summary.has_parts |= *use->path != '\0';
        if (use_writes(use))
            add_write(&summary, use);
        else if (use->kind == USE_READ && !summary.read)
            summary.read = use;
        else if (use->kind == USE_PASSED && !summary.passed)
            summary.passed = use;
    }
    summary.is_uniform &= !summary.passed;
    return summary;
}

Fate subject_fate(const Subject *subject)
{
    return fate_of(subject->sources, subject->loop, subject->trace, subject->variable);
}

void subject_add(const Subject *subject, ClauseKind kind, const char *item, const char *argument)
{
    Clause clause = {kind, g_intern_string(item), g_intern_string(argument), subject->variable};
    g_array_append_val(subject->sharing->clauses, clause);
}

void subject_refuse(const Subject *subject, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(subject->sharing->changes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static const char *own_copy_remedy(const Subject *subject)
{
    const Symbol *symbol = subject->variable->symbol;
    if (subject->own.operation)
        return "return each call's share, and fold it into a local variable in the loop";
    if (symbol->scope != SCOPE_STATIC && symbol->scope != SCOPE_GLOBAL)
        return "declare it where it is used, or pass it as an argument";
    return "make it a local variable there, pass it as an argument, or declare it `threadprivate`";
}

bool subject_takes_clause(const Subject *subject, const Fate *fate)
{
    const Symbol *symbol = subject->variable->symbol;
    const char *name = subject->name;
    TextPosition mention = subject->variable->outside_mention;
    const char *callee = subject->trace->opaque_callee;
    guint earlier = subject->sharing->changes->len;
    if (mention.line) {
        g_autofree char *file = g_path_get_basename(mention.file);
        subject_refuse(subject,
                       "all iterations write `%s`, and no clause reaches its use at %s:%d: %s",
                       name, file, mention.line, own_copy_remedy(subject));
    } else if (symbol->scope == SCOPE_UNKNOWN) {
        subject_refuse(subject,
                       "all iterations write `%s`, whose declaration is not in the profile: "
                       "use a local variable, or add a clause for it by hand",
                       name);
    } else if (symbol->scope == SCOPE_STATIC && statement_holds(subject->loop, symbol->position) &&
               !dialect_is_fortran(subject->dialect)) {
        subject_refuse(subject, "all iterations write `%s`, which is static: remove `static`",
                       name);
    } else if (symbol->is_overlaid || fate->is_reached_otherwise) {
        subject_refuse(subject,
                       "all iterations write `%s`, and another name or pointer may lead to it: "
                       "use a variable that is declared inside the loop",
                       name);
    } else if (callee && !symbol->owner &&
               (fate->is_named_elsewhere || symbol->scope == SCOPE_GLOBAL)) {
        subject_refuse(subject,
                       "all iterations write the global `%s`, which `%s` may use too: make "
                       "it local, or declare it `threadprivate`",
                       name, callee);
    } else if (symbol->is_class_static) {
        subject_refuse(subject,
                       "all iterations write `%s`, a static member, which no clause takes: use a "
                       "local variable in the loop",
                       name);
    } else if (symbol->is_unsized) {
        subject_refuse(subject,
                       "each thread needs its own `%s`: declare its length in place of `*`", name);
    }
    return subject->sharing->changes->len == earlier;
}
