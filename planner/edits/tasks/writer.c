#include "planner/edits/tasks/writer.h"

#include "planner/edits/tasks/condition.h"
#include "planner/edits/tasks/declaration.h"
#include "planner/edits/tasks/members.h"
#include "planner/source/expression.h"
#include "planner/source/update.h"

#include <string.h>

enum { LISTED_RESULTS = 64 };

typedef struct {
    Tasking *tasking;
    const Finding *finding;
    SpawnCondition condition;
    const Group *group;
    Passage passage;
    GString *hoisted, *temporaries; /* declarations, before the group and in its parallel form */
    GString *deferred;              /* statements that await the next wait */
} Writer;

static void append_line(GString *text, const char *line)
{
    if (*line)
        g_string_append_printf(text, "%s%s", text->len ? "\n" : "", line);
}

static void append_owned(GString *text, char *line)
{
    append_line(text, line);
    g_free(line);
}

static void append_block(const Writer *writer, GString *text, const char *opening, const char *body)
{
    append_line(text, opening);
    append_owned(text, passage_indented(&writer->passage, body));
    append_line(text, "}");
}

static const char *numbered_name(const Writer *writer, const char *stem, guint number)
{
    g_autofree char *name = g_strdup_printf("%s%u", stem, number);
    return declaration_fresh_name(writer->tasking->sources, name);
}

static void append_clause(GString *text, const char *name, const GPtrArray *symbols,
                          const char *more)
{
    for (guint i = 0; i < symbols->len; i++)
        g_string_append_printf(text, i ? "%.0s,%s" : " %s(%s", name,
                               ((const Symbol *)symbols->pdata[i])->name);
    if (more)
        g_string_append_printf(text, symbols->len ? "%.0s,%s" : " %s(%s", name, more);
    if (symbols->len || more)
        g_string_append_c(text, ')');
}

static bool is_atomic(const Writer *writer, const Statement *statement)
{
    return g_ptr_array_find(writer->group->atomics, statement, NULL) ||
           g_ptr_array_find(writer->group->wide_atomics, statement, NULL);
}

/* The task takes the copy as it takes any local array, and points its own parameter at that. */
static const char *append_copy(const Writer *writer, GString *before, GString *body)
{
    const Board *board = &writer->group->board;
    const char *name = board->parameter->name;
    g_autofree char *stem = g_strconcat(name, "_copy", NULL);
    const char *copy = declaration_fresh_name(writer->tasking->sources, stem);
    g_autofree char *bytes = board->length
                                 ? g_strdup_printf("%s * sizeof *%s", board->length->name, name)
                                 : g_strconcat("sizeof ", copy, NULL);
    append_owned(before, g_strdup_printf("__typeof__(*%s) %s[%d];", name, copy, board->capacity));
    append_owned(before, g_strdup_printf("__builtin_memcpy(%s, %s, %s);", copy, name, bytes));
    append_owned(body, g_strdup_printf("%s = %s;", name, copy));
    return copy;
}

/* `temporary` is the variable that `work` sets, or NULL. A variable that no clause names is copied.
 */
static void append_task(const Writer *writer, GString *text, const Member *member, const char *work,
                        const char *temporary)
{
    g_autoptr(GString) body = g_string_new(NULL);
    if (writer->condition.counter)
        g_string_printf(body, "%s = %s + 1;", writer->condition.counter, writer->condition.depth);
    for (guint i = 0; i < member->rebound->len; i++) {
        const char *name = ((const Symbol *)member->rebound->pdata[i])->name;
        g_autofree char *stem = g_strconcat(name, "_address", NULL);
        const char *pointer = declaration_fresh_name(writer->tasking->sources, stem);
        append_owned(text, g_strdup_printf("auto *%s = &%s;", pointer, name));
        append_owned(body, g_strdup_printf("auto &%s = *%s;", name, pointer));
    }
    const Board *board = &writer->group->board;
    const char *copy = board->parameter ? append_copy(writer, text, body) : NULL;
    bool is_block = body->len > 0;
    append_line(body, work);
    append_line(text, "#pragma omp task");
    append_clause(text, "shared", member->shared, temporary);
    append_clause(text, "firstprivate", member->copied, copy);
    if (writer->condition.test && !writer->condition.has_serial_copy)
        g_string_append_printf(text, " if(%s)", writer->condition.test);
    if (is_block)
        append_block(writer, text, "{", body->str);
    else
        append_line(text, work);
}

static char *text_of(const Writer *writer, const Statement *statement)
{
    return passage_statement_text(&writer->passage, statement->position, end_of(statement));
}

/* As an assignment, where it is a declaration. */
static char *work_of(const Writer *writer, const Statement *statement)
{
    if (!is_declaration(statement)) {
        g_autofree char *text = text_of(writer, statement);
        return g_strconcat(is_atomic(writer, statement) ? "#pragma omp atomic\n" : "", text, NULL);
    }
    GString *text = g_string_new(NULL);
    for (const Statement *variable = statement->body; variable; variable = variable->next)
        if (variable->value)
            append_owned(text, declaration_assignment(&writer->passage, variable));
    return g_string_free(text, false);
}

static void append_text(const Writer *writer, GString *text, TextPosition from, TextPosition to)
{
    g_autofree char *piece = passage_statement_text(&writer->passage, from, to);
    g_string_append(text, piece);
}

/* A container or an owning pointer is moved out of its temporary, as it was out of the call. */
static void append_result(const Writer *writer, GString *text, const Member *member,
                          const char *value)
{
    const char *type = declaration_result_type(writer->tasking->sources, member->callee);
    bool moves = writer->tasking->routine->unit->dialect == DIALECT_CXX &&
                 !type_is_number(member->callee->result_type) && !g_str_has_suffix(type, "*");
    if (moves)
        g_string_append_printf(text, "static_cast<%s &&>(%s)", type, value);
    else
        g_string_append(text, value);
}

static char *assignment_of_call(const Writer *writer, const char *target, const Member *member)
{
    g_autofree char *call =
        passage_statement_text(&writer->passage, member->call->position, member->call->end);
    return g_strdup_printf("%s = %s;", target, call);
}

static void append_wait(Writer *writer, GString *text, bool is_last)
{
    if (!is_last || writer->tasking->is_recursive)
        append_line(text, "#pragma omp taskwait");
    if (writer->condition.counter)
        append_owned(
            text, g_strdup_printf("%s = %s;", writer->condition.counter, writer->condition.depth));
}

/* Gives a call a temporary, and adds the statement up to that to what is deferred. */
static const char *defer(Writer *writer, guint index, GString *statement)
{
    const Member *member = member_at(writer->group, index);
    const char *temporary = numbered_name(writer, "part", index + 1);
    const Statement *whole = member->statement;
    bool is_first = !index || member[-1].statement != whole;
    append_owned(writer->temporaries,
                 declaration_of(declaration_result_type(writer->tasking->sources, member->callee),
                                temporary));
    append_text(writer, statement,
                !is_first               ? member[-1].call->end
                : is_declaration(whole) ? whole->body->symbol->position
                                        : whole->position,
                member->call->position);
    append_result(writer, statement, member, temporary);
    if (index + 1 == writer->group->members->len || member[1].statement != whole) {
        append_text(writer, statement, member->call->end, end_of(whole));
        append_line(writer->deferred, statement->str);
    }
    return temporary;
}

static void flush_deferred(Writer *writer, GString *text)
{
    append_line(text, writer->deferred->str);
    g_string_truncate(writer->deferred, 0);
}

/* Replaces a statement, in braces where it was all of a branch or a loop. */
static void substitute(Writer *writer, const Statement *statement, TextPosition end,
                       const char *text, bool is_several)
{
    if (!is_several || statement->parent->kind == STATEMENT_BLOCK) {
        passage_substitute(&writer->passage, statement, end, text);
        return;
    }
    g_autoptr(GString) block = g_string_new(NULL);
    append_block(writer, block, "{", text);
    passage_substitute(&writer->passage, statement, end, block->str);
}

/* Writes the members of one statement of a run, from `index` on. Returns the index after them. */
static guint write_statement(Writer *writer, guint index, guint end)
{
    const Group *group = writer->group;
    const Member *first = member_at(group, index);
    const Statement *variable = first->statement->body;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) statement = g_string_new(NULL);
    g_autoptr(GString) after = g_string_new(NULL);
    for (; index < end && member_at(group, index)->statement == first->statement; index++) {
        const Member *member = member_at(group, index);
        bool overlaps = member_overlaps(group, index, writer->finding);
        bool follows = index && member_overlaps(group, index - 1, writer->finding);
        const char *temporary =
            member->result == RESULT_DEFERRED ? defer(writer, index, statement) : NULL;
        g_autofree char *work = temporary ? assignment_of_call(writer, temporary, member)
                                : member->result == RESULT_DECLARED
                                    ? declaration_assignment(&writer->passage, variable)
                                    : work_of(writer, member->statement);
        variable = member->result == RESULT_DECLARED ? variable->next : NULL;
        if (overlaps || follows)
            append_task(writer, text, member, work, temporary);
        else
            append_line(text, work);
        GString *rest = index + 1 < end && member[1].statement == member->statement ? text : after;
        if (!overlaps && follows)
            append_wait(writer, rest, index + 1 == end);
        if (!overlaps && (index + 1 < end || writer->tasking->is_recursive))
            flush_deferred(writer, rest);
    }
    substitute(writer, first->statement, end_of(first->statement), text->str, false);
    if (after->len)
        passage_append(&writer->passage, first->top, after->str);
    return index;
}

/* The statements that take one listed result, which is spelt `value`. */
static char *tail_of(const Writer *writer, const Member *member, const char *value)
{
    const Statement *own = member->statement;
    GString *text = g_string_new(NULL);
    if (own->value == member->call) {
        g_string_printf(text, "%s = %s;", member->variable->name, value);
    } else {
        append_text(writer, text, own->position, member->call->position);
        append_result(writer, text, member, value);
        append_text(writer, text, member->call->end, end_of(own));
    }
    for (const Statement *later = own->next; later != member->tail_end->next; later = later->next)
        append_owned(text, text_of(writer, later));
    return g_string_free(text, false);
}

/* The call, with the address of its place in the list for that of its output. */
static char *call_with_output(const Writer *writer, const Member *member, const char *place)
{
    const Expression *argument = member->call->first->next;
    while (argument->kind != EXPRESSION_ADDRESS || argument->first->symbol != member->variable)
        argument = argument->next;
    GString *text = g_string_new(NULL);
    append_text(writer, text, member->call->position, argument->position);
    g_string_append(text, place);
    append_text(writer, text, argument->end, end_of(member->statement));
    return g_string_free(text, false);
}

/* Results are listed as their tasks are made, and taken in that order. A full list is emptied. */
static void write_listed(Writer *writer, const Member *member, GString *closing)
{
    Sources *sources = writer->tasking->sources;
    const char *list = declaration_fresh_name(sources, "parts"),
               *count = declaration_fresh_name(sources, "part_count");
    const char *place = declaration_fresh_name(sources, "part_place"),
               *index = declaration_fresh_name(sources, "nth");
    bool is_output = member->statement->value == member->call;
    bool is_cxx = writer->tasking->routine->unit->dialect == DIALECT_CXX;
    g_autofree char *like = !is_output ? NULL
                                       : g_strdup_printf(is_cxx ? "decltype(%s)" : "__typeof__(%s)",
                                                         member->variable->name);
    const char *type = like ? like : declaration_result_type(sources, member->callee);
    g_autofree char *array = g_strdup_printf("%s[%d]", list, LISTED_RESULTS);
    append_owned(writer->temporaries, declaration_of(type, array));
    append_owned(writer->temporaries, g_strdup_printf("int %s = 0;", count));

    g_autofree char *value = g_strdup_printf("%s[%s]", list, index),
                    *tail = tail_of(writer, member, value);
    g_autofree char *head =
        g_strdup_printf("for (int %1$s = 0; %1$s < %2$s; %1$s++) {", index, count);
    append_block(writer, closing, head, tail);

    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *test = g_strdup_printf("if (%s == %d) {", count, LISTED_RESULTS);
    g_autofree char *emptying = g_strdup_printf("%s\n%s = 0;", closing->str, count);
    append_block(writer, text, test, emptying);
    g_autofree char *pointer = g_strdup_printf("*%s = &%s[%s++]", place, list, count);
    append_owned(text, declaration_of(type, pointer));
    g_autofree char *target = g_strconcat("*", place, NULL);
    g_autofree char *work = is_output ? call_with_output(writer, member, place)
                                      : assignment_of_call(writer, target, member);
    append_task(writer, text, member, work, NULL);
    substitute(writer, member->statement, end_of(member->tail_end), text->str, true);
}

static bool is_member(const Group *group, const Statement *statement)
{
    for (guint i = 0; i < group->members->len; i++)
        if (member_at(group, i)->statement == statement ||
            member_tail_holds(member_at(group, i), statement))
            return true;
    return false;
}

/* Marks the atomic updates in the passage's statements, and turns its declarations into
 * assignments. In the parallel form, members are written apart. */
static void adjust(Writer *writer, const Statement *first, const Statement *last, bool is_parallel)
{
    const Group *group = writer->group;
    for (const Statement *top = first; top != last->next; top = top->next) {
        if (is_declaration(top) && !(is_parallel && is_member(group, top))) {
            g_autofree char *work = work_of(writer, top);
            passage_replace(&writer->passage, top->position, end_of(top), work);
        }
        g_autoptr(GPtrArray) all = statements_in(top);
        for (guint i = 0; i < all->len; i++)
            if (is_parallel ? is_atomic(writer, all->pdata[i]) && !is_member(group, all->pdata[i])
                            : g_ptr_array_find(group->wide_atomics, all->pdata[i], NULL))
                passage_precede(&writer->passage, all->pdata[i], "#pragma omp atomic");
    }
}

static char *write_loop(Writer *writer)
{
    const Group *group = writer->group;
    g_autoptr(GString) closing = g_string_new(NULL);
    append_wait(writer, closing, true);
    for (guint i = 0; i < group->members->len; i++) {
        const Member *member = member_at(group, i);
        if (member->result == RESULT_LISTED) {
            write_listed(writer, member, closing);
            continue;
        }
        g_autoptr(GString) text = g_string_new(NULL);
        g_autofree char *work = work_of(writer, member->statement);
        append_task(writer, text, member, work, NULL);
        substitute(writer, member->statement, end_of(member->statement), text->str,
                   member->rebound->len > 0 || group->board.parameter);
    }
    g_autofree char *loop = passage_render(&writer->passage);
    return g_strconcat(loop, "\n", closing->str, NULL);
}

static char *condition_of(const Writer *writer)
{
    const Group *group = writer->group;
    if (group->board.length)
        return g_strdup_printf("if (%s && %s <= %d) {", writer->condition.test,
                               group->board.length->name, group->board.capacity);
    if (!group->choice)
        return g_strdup_printf("if (%s) {", writer->condition.test);
    const Expression *test = group->choice->first;
    g_autofree char *text = passage_statement_text(&writer->passage, test->position, test->end);
    return g_strdup_printf("if (%s && %s(%s)) {", writer->condition.test,
                           group->is_chosen_if_true ? "" : "!", text);
}

static char *assemble(Writer *writer, const char *parallel, const char *serial)
{
    GString *text = g_string_new(writer->hoisted->str);
    g_autoptr(GString) body = g_string_new(NULL);
    if (writer->condition.counter)
        g_string_printf(body, "const int %s = %s;", writer->condition.depth,
                        writer->condition.counter);
    append_line(writer->tasking->is_recursive ? body : text, writer->temporaries->str);
    append_line(body, parallel);
    if (!writer->tasking->is_recursive) {
        append_block(writer, text, "#pragma omp parallel\n#pragma omp single\n{", body->str);
        flush_deferred(writer, text);
    } else if (serial) {
        g_autofree char *opening = condition_of(writer);
        append_block(writer, text, opening, body->str);
        g_string_append(text, " else {");
        append_block(writer, text, "", serial);
    } else if (writer->temporaries->len && writer->tasking->groups->len > 1) {
        append_block(writer, text, "{", body->str);
    } else {
        append_line(text, body->str);
    }
    return g_string_free(text, false);
}

/* Statements at either end that run beside nothing are left as they are. */
static void trim(const Writer *writer, guint *begin, guint *end)
{
    const Group *group = writer->group;
    *begin = 0;
    *end = group->members->len;
    while (!group->is_loop && !member_overlaps(group, *begin, writer->finding))
        ++*begin;
    while (!group->is_loop && !member_overlaps(group, *end - 2, writer->finding))
        --*end;
    while (*begin && member_at(group, *begin - 1)->top == member_at(group, *begin)->top)
        --*begin;
    while (*end < group->members->len &&
           member_at(group, *end)->top == member_at(group, *end - 1)->top)
        ++*end;
}

static bool is_on_lines(const Passage *passage, const Statement *statement)
{
    return statement->position.file == passage->file &&
           statement->end_line >= passage->first_line &&
           statement->position.line <= passage->last_line;
}

/* Takes the atomic updates that it writes out of `atomics`. */
static bool write_group(Writer writer, GPtrArray *atomics, GArray *edits)
{
    guint begin, end;
    trim(&writer, &begin, &end);
    const Statement *first = member_at(writer.group, begin)->top,
                    *last = member_at(writer.group, end - 1)->top;
    g_auto(Passage) passage = writer.passage = passage_new(writer.tasking->sources, first, last);
    if (!passage_is_whole(&passage, first, last))
        return tasking_refuse(writer.tasking, "give the call at line %d a line of its own",
                              first->position.line);
    g_autoptr(GString) hoisted = g_string_new(NULL);
    g_autoptr(GString) temporaries = g_string_new(NULL);
    g_autoptr(GString) deferred = g_string_new(NULL);
    writer.hoisted = hoisted;
    writer.temporaries = temporaries;
    writer.deferred = deferred;
    for (const Statement *top = first; top != last->next; top = top->next)
        if (is_declaration(top))
            append_owned(hoisted, declaration_without_values(writer.tasking->sources, top));
    writer.condition.has_serial_copy |= writer.group->choice || writer.group->board.parameter;
    adjust(&writer, first, last, false);
    g_autofree char *serial = passage_render(&passage);
    adjust(&writer, first, last, true);
    for (guint i = begin; !writer.group->is_loop && i < end;)
        i = write_statement(&writer, i, end);
    g_autofree char *parallel =
        writer.group->is_loop ? write_loop(&writer) : passage_render(&passage);
    g_autofree char *text =
        assemble(&writer, parallel, writer.condition.has_serial_copy ? serial : NULL);
    passage_become(&passage, text, edits);
    for (guint i = atomics->len; i-- > 0;)
        if (is_on_lines(&passage, atomics->pdata[i]))
            g_ptr_array_remove_index(atomics, i);
    return true;
}

static bool write_atomic(Tasking *tasking, const Statement *update, GArray *edits)
{
    for (guint i = 0; i < edits->len; i++) {
        const LineEdit *edit = &g_array_index(edits, LineEdit, i);
        if (edit->kind == EDIT_REPLACE && edit->line == update->position.line &&
            edit->file == update->position.file)
            return tasking_refuse(tasking, "give each update on line %d a line of its own",
                                  edit->line);
    }
    g_auto(Passage) passage = passage_new(tasking->sources, update, update);
    passage_precede(&passage, update, "#pragma omp atomic");
    g_autofree char *text = passage_render(&passage);
    passage_become(&passage, text, edits);
    return true;
}

const char *writer_write(Tasking *tasking, const Finding *finding, GArray *edits)
{
    Writer writer = {.tasking = tasking, .finding = finding};
    g_autoptr(GPtrArray) atomics = g_ptr_array_new();
    for (guint i = 0; i < tasking->groups->len; i++) {
        const Group *group = tasking->groups->pdata[i];
        for (guint j = 0; group_overlaps(group, finding) && j < group->wide_atomics->len; j++)
            if (!g_ptr_array_find(atomics, group->wide_atomics->pdata[j], NULL))
                g_ptr_array_add(atomics, group->wide_atomics->pdata[j]);
    }
    bool is_written = !tasking->is_recursive ||
                      condition_choose(tasking, &finding->cutoff, &writer.condition, edits);
    for (guint i = 0; is_written && i < tasking->groups->len; i++) {
        writer.group = tasking->groups->pdata[i];
        is_written = !group_overlaps(writer.group, finding) || write_group(writer, atomics, edits);
    }
    for (guint i = 0; is_written && i < atomics->len; i++)
        is_written = write_atomic(tasking, atomics->pdata[i], edits);
    if (!is_written)
        g_array_set_size(edits, 0);
    return writer.condition.test;
}
