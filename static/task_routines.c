/* Library routines in a rehearsal: their listed effects, and the results that steer recursion. */
#include "static/abi.h"
#include "static/task_machine.h"

#include <math.h>
#include <string.h>

enum { LONGEST_ACCESS = 1 << 16 };
#define ALLOCATION_SPACING (UINT64_C(1) << 32)

static const struct {
    const char *name;
    double (*of_one)(double);
    double (*of_two)(double, double);
} real_functions[] = {
    {"sin", sin, NULL},   {"cos", cos, NULL},     {"tan", tan, NULL},     {"atan", atan, NULL},
    {"exp", exp, NULL},   {"log", log, NULL},     {"sqrt", sqrt, NULL},   {"fabs", fabs, NULL},
    {"ceil", ceil, NULL}, {"floor", floor, NULL}, {"pow", NULL, pow},     {"fmod", NULL, fmod},
    {"fmin", NULL, fmin}, {"fmax", NULL, fmax},   {"hypot", NULL, hypot}, {"atan2", NULL, atan2},
};

static const Word *integer_argument(const TaskMachine *machine, int index)
{
    return &machine->locations[abi.integer_arguments[index]];
}

static Word real_result(const TaskMachine *machine, const Routine *routine)
{
    double given[2] = {0};
    for (int i = 0; i < MIN(routine->float_arguments, 2); i++) {
        const Word *argument = &machine->locations[abi.float_arguments[i]];
        if (argument->known < (int)sizeof *given)
            return (Word){0};
        memcpy(&given[i], argument->bits, sizeof *given);
    }
    for (size_t i = 0; routine->float_arguments && i < G_N_ELEMENTS(real_functions); i++) {
        if (strcmp(routine->name, real_functions[i].name) != 0)
            continue;
        double real = real_functions[i].of_one ? real_functions[i].of_one(given[0])
                                               : real_functions[i].of_two(given[0], given[1]);
        Word result = word_of(0);
        memcpy(result.bits, &real, sizeof real);
        return result;
    }
    return (Word){0};
}

/* Unoptimised code calls abs() for real. */
static Word integer_result(TaskMachine *machine, const Routine *routine)
{
    const Word *first = integer_argument(machine, 0);
    if (routine->kind == ROUTINE_ALLOCATE)
        return word_of(FRESH_MEMORY + ++machine->next_allocation * ALLOCATION_SPACING);
    if (routine->returns_first_argument)
        return *first;
    int size = strcmp(routine->name, "abs") == 0 ? 4 : strcmp(routine->name, "labs") == 0 ? 8 : 0;
    if (!size || first->known < size)
        return (Word){0};
    int64_t number = sign_extend_from(first->bits[0], size);
    return word_of(number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static bool run_effect(TaskMachine *machine, const RoutineEffect *effect, CallId *source)
{
    uint64_t address, count = 1;
    if (!effect->bytes ||
        !task_machine_steer(machine, integer_argument(machine, effect->pointer), 8, &address) ||
        (effect->count != ROUTINE_NO_ARGUMENT &&
         !task_machine_steer(machine, integer_argument(machine, effect->count), 8, &count)) ||
        count > LONGEST_ACCESS)
        return false;
    int size = address ? (int)count * effect->bytes : 0;
    if (effect->reads) {
        Word read = task_machine_load(machine, address, size);
        CallId inherited = task_machine_use(machine, &read);
        *source = MAX(*source, inherited);
    }
    if (effect->writes)
        task_machine_store(machine, address, size, &(Word){.source = *source});
    return true;
}

static bool run_effects(TaskMachine *machine, const Routine *routine, CallId *source)
{
    const Word *first = integer_argument(machine, 0), *second = integer_argument(machine, 1);
    if (strcmp(routine->name, "memcpy") == 0 || strcmp(routine->name, "memmove") == 0)
        return task_machine_copy(machine, first, second, integer_argument(machine, 2));
    if (strcmp(routine->name, "memset") == 0)
        return task_machine_fill(machine, first, second, 1, integer_argument(machine, 2));
    for (int i = 0; i < ROUTINE_MAX_EFFECTS; i++) {
        const RoutineEffect *effect = &routine->effects[i];
        if ((effect->reads || effect->writes) && !run_effect(machine, effect, source))
            return false;
    }
    uint64_t block;
    if (routine->kind == ROUTINE_RELEASE && task_machine_steer(machine, first, 8, &block) && block)
        history_touch(&machine->history, history_line(&machine->history, block), block, 1,
                      TOUCH_RELEASE, 0);
    return true;
}

bool task_machine_call_routine(TaskMachine *machine, const Routine *routine)
{
    CallId source = 0;
    for (int i = 0; i < routine->integer_arguments + routine->float_arguments; i++) {
        int location = i < routine->integer_arguments
                           ? abi.integer_arguments[i]
                           : abi.float_arguments[i - routine->integer_arguments];
        CallId inherited = task_machine_use(machine, &machine->locations[location]);
        source = MAX(source, inherited);
    }
    if (routine->kind > ROUTINE_RELEASE || routine->stack_argument_bytes ||
        !run_effects(machine, routine, &source))
        return false;
    Word integer = integer_result(machine, routine);
    Word real = real_result(machine, routine);
    machine->locations[abi.integer_results[0]] = integer;
    machine->locations[abi.float_results[0]] = real;
    machine->locations[abi.integer_results[1]] = machine->locations[abi.float_results[1]] =
        (Word){0};
    machine->locations[abi.integer_results[0]].source = source;
    machine->locations[abi.float_results[0]].source = source;
    return !machine->needs_bytes;
}
