/* Counters, totals and histograms that no `reduction` clause can name, because they are members,
 * containers, or updated by a callee. Each thread adds up a copy where the variable can have one;
 * otherwise each update is made atomic, which suits only rare ones. */
#include "planner/accesses/path.h"
#include "planner/edits/rewrite/cost.h"
#include "planner/edits/rewrite/kinds.h"
#include "planner/edits/rewrite/remainder.h"
#include "planner/edits/rewrite/thread_copy.h"
#include "planner/source/expression.h"
#include "planner/source/update.h"

#include <string.h>

/* Regrouping the terms must change no more than the last digits of a double. */
static bool regroups(const Use *use)
{
    const Type *type = use->target ? expression_type(use->target) : type_plain(TYPE_UNKNOWN);
    const Type *term = use->term ? expression_type(use->term) : type;
    if (type->kind == TYPE_REAL)
        return word_in(use->operation, "+ *")
                   ? type->bytes == sizeof(double)
                   : word_in(use->operation, "min max") && !use->takes_nan;
    if (type->kind != TYPE_INTEGER || type->is_enumeration ||
        word_in(type->name, "bool _Bool _Atomic character") || term->kind == TYPE_REAL ||
        (use->term && expression_is_fractional(use->term)))
        return false;
    return word_in(use->operation, "+ * & | ^") ||
           (word_in(use->operation, "min max") && term->kind == TYPE_INTEGER &&
            term->bytes <= type->bytes && term->is_unsigned == type->is_unsigned);
}

/* Every use of that memory folds a term into it in the same way. */
static bool is_total(const TracedVariable *variable, const Use *use,
                     G_GNUC_UNUSED const void *context)
{
    bool holds = use->kind == USE_UPDATE && use->variation != VARIATION_INDEXED;
    FOR_EACH_USE (other, variable)
        if (holds && uses_conflict(use, other))
            holds = other->operation == use->operation && other->variation != VARIATION_INDEXED &&
                    regroups(other);
    return holds;
}

/* A number, or all the elements of an array of numbers, in a variable. */
typedef struct {
    const char *members; /* interned, as in ".a.b" */
    const char *operation;
    const Type *array; /* NULL for a number */
} Part;

static bool find_part(const TracedVariable *variable, const Use *use, Part *part)
{
    size_t length = strcspn(use->path, "[>");
    g_autofree char *members = g_strndup(use->path, length);
    g_auto(GStrv) names = g_strsplit(members, ".", -1);
    const Type *type = variable->symbol->type;
    for (guint index = 1; *members && names[index]; index++) {
        const Symbol *member = structure_member(type->structure, g_intern_string(names[index]));
        if (!member || member->is_overlaid || member->is_class_static || member->type->is_reference)
            return false;
        type = member->type;
    }
    bool is_array = use->path[length] == '[' && !strpbrk(use->path + length + 1, ".[>") &&
                    (type->kind == TYPE_ARRAY || type->kind == TYPE_SEQUENCE);
    *part = (Part){g_intern_string(members), use->operation, is_array ? type : NULL};
    return is_array || (!use->path[length] && type_is_number(type));
}

/* NULL unless the totals are all that the loop changes in it, and its routine can name them. */
static GArray *list_parts(const Draft *draft, const TracedVariable *variable)
{
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(Part));
    FOR_EACH_USE (use, variable) {
        Part part;
        if (!use_changes(use))
            continue;
        if (!is_total(variable, use, NULL) || !find_part(variable, use, &part) ||
            !word_in(part.operation, "+ min max") ||
            (dialect_is_fortran(draft->dialect) && (*use->path || part.operation[0] != '+')))
            return NULL;
        bool is_known = false;
        for (guint index = 0; index < parts->len; index++) {
            const Part *known = &g_array_index(parts, Part, index);
            if (known->members == part.members && known->operation != part.operation)
                return NULL;
            is_known |= known->members == part.members;
        }
        g_array_append_vals(parts, &part, !is_known);
        if (*part.members && draft->dialect == DIALECT_CXX &&
            draft_source_has(draft, "class private protected"))
            return NULL;
    }
    return g_steal_pointer(&parts);
}

static void write_fortran_merge(Draft *draft, const TracedVariable *variable, const char *name)
{
    g_autofree char *stem = g_strconcat("all_", name, NULL);
    const char *all = draft_name(draft, stem);
    g_ptr_array_insert(
        draft->spots[SPOT_BEFORE], 0,
        g_strdup_printf("%s(kind(%s)) :: %s",
                        variable->symbol->type->kind == TYPE_REAL ? "real" : "integer", name, all));
    draft_add(draft, SPOT_BEFORE, "%s = %s", all, name);
    g_string_append_printf(draft->region_clauses, " reduction(+:%s)", all);
    draft_add(draft, SPOT_OPENING, "%s = 0", name);
    draft_add(draft, SPOT_CLOSING, "%s = %s + %s", all, all, name);
    draft_add(draft, SPOT_AFTER, "%s = %s", name, all);
}

/* Appends the statement that clears a thread's copy of a part, and the one that merges it. */
static void write_part(Draft *draft, const char *name, const char *all, const Part *part,
                       GPtrArray *clearing, GPtrArray *merging)
{
    g_autoptr(GString) own = g_string_new(name);
    g_autoptr(GString) whole = g_string_new(NULL);
    g_autoptr(GString) each = g_string_new(NULL);
    g_string_append(own, part->members);
    if (*part->members)
        g_string_printf(whole, "%s->%s", all, part->members + 1);
    else
        g_string_printf(whole, part->array ? "(*%s)" : "*%s", all);
    if (part->array) {
        const char *bin = draft_name(draft, "bin");
        g_autofree char *length =
            part->array->kind == TYPE_ARRAY
                ? g_strdup_printf("sizeof %s / sizeof *%s", own->str, own->str)
                : g_strdup_printf("%s.size()", own->str);
        g_string_printf(each, "for (unsigned long %s = 0; %s < %s; %s++)\n%s%s", bin, bin, length,
                        bin, draft->indent, draft->indent);
        g_string_append_printf(own, "[%s]", bin);
        g_string_append_printf(whole, "[%s]", bin);
    }
    if (word_in(part->operation, "+")) {
        g_ptr_array_add(clearing, g_strdup_printf("%s%s = 0;", each->str, own->str));
        g_ptr_array_add(merging, g_strdup_printf("%s%s += %s;", each->str, whole->str, own->str));
    } else {
        g_ptr_array_add(merging, g_strdup_printf("%sif (%s %c %s) %s = %s;", each->str, own->str,
                                                 word_in(part->operation, "min") ? '<' : '>',
                                                 whole->str, whole->str, own->str));
    }
}

/* A thread whose copy is the original has nothing to clear or to merge. */
static void write_for_copies(Draft *draft, Spot spot, const char *name, const char *all,
                             const GPtrArray *statements)
{
    bool needs_braces = statements->len > 1;
    draft_add(draft, spot, "if (&%s != %s)%s", name, all, needs_braces ? " {" : "");
    for (guint index = 0; index < statements->len; index++)
        draft_add(draft, spot, "%s%s", draft->indent, (const char *)statements->pdata[index]);
    if (needs_braces)
        draft_add(draft, spot, "}");
}

static void write_merge(Draft *draft, const char *name, const GArray *parts)
{
    const char *all = draft_point_to(draft, name);
    g_autoptr(GPtrArray) clearing = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) merging = g_ptr_array_new_with_free_func(g_free);
    for (guint index = 0; index < parts->len; index++)
        write_part(draft, name, all, &g_array_index(parts, Part, index), clearing, merging);
    if (clearing->len)
        write_for_copies(draft, SPOT_OPENING, name, all, clearing);
    draft_add(draft, SPOT_CLOSING, "%s", draft_directive(draft, "critical"));
    write_for_copies(draft, SPOT_CLOSING, name, all, merging);
}

static bool merge_copies(Draft *draft, const TracedVariable *variable)
{
    const char *name = thread_copy_name(draft, variable);
    g_autoptr(GArray) parts = name ? list_parts(draft, variable) : NULL;
    if (!parts || !thread_copy_is_possible(draft, variable))
        return false;
    thread_copy_make(draft, variable);
    if (dialect_is_fortran(draft->dialect))
        write_fortran_merge(draft, variable, name);
    else
        write_merge(draft, name, parts);
    draft_add_fix(draft, SHARING_TOTAL, variable->spelling,
                  "let each thread add up a copy of `%s`, and merge the copies",
                  variable->spelling);
    return true;
}

static void note_call(const Expression *expression, void *has_call)
{
    *(bool *)has_call |= expression->kind == EXPRESSION_CALL && expression->function;
}

/* The directive that makes the use's statement safe to run at once; or NULL. */
static const char *guard_for(const Draft *draft, const Use *use)
{
    const Statement *statement = use->statement;
    Update update;
    bool has_call = false;
    if (statement->kind == STATEMENT_EXPRESSION ? !update_of_assignment(statement->value, &update)
        : statement->kind == STATEMENT_IF       ? !update_of_branch(statement, &update)
                                                : true)
        return NULL;
    if (update.target != use->target || !draft_can_wrap(draft, statement))
        return NULL;
    const Expression *assignment = update.assignment;
    if (!word_in(use->operation, "min max"))
        return update.term_count == 1 &&
                       (assignment->text || assignment->first->next->kind == EXPRESSION_BINARY)
                   ? "atomic"
                   : NULL;
    statement_visit(statement, &(SyntaxVisitor){.expression = note_call, .context = &has_call});
    return has_call || dialect_is_fortran(draft->dialect) ? NULL : "critical(extreme)";
}

static bool guard_updates(Draft *draft, const TracedVariable *variable)
{
    FOR_EACH_USE (use, variable)
        if (is_total(variable, use, NULL) && !guard_for(draft, use))
            return false;
    FOR_EACH_USE (use, variable) {
        if (!is_total(variable, use, NULL) || !draft_claim_statement(draft, use->statement))
            continue;
        draft_put_before(draft, use->statement, draft_directive(draft, guard_for(draft, use)));
        if (use->is_unconditional)
            draft->hand_offs++;
        else
            draft->serial_share += cost_of_atomic(draft, use->statement);
    }
    draft_add_fix(draft, SHARING_TOTAL, variable->spelling, "update `%s` atomically",
                  variable->spelling);
    return true;
}

/* A counter that the compiler keeps in a register, and only stores, looks like scratch. */
void share_totals(Draft *draft, TracedVariable *variable)
{
    bool has_total = false;
    FOR_EACH_USE (use, variable)
        has_total |= is_total(variable, use, NULL);
    if (has_total && !variable->symbol->is_thread_local &&
        (merge_copies(draft, variable) || guard_updates(draft, variable)))
        remainder_settle(draft, variable, is_total, NULL,
                         1U << DEPENDENCE_REDUCTION | 1U << DEPENDENCE_PRIVATE);
}
