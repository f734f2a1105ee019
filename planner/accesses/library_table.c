/* What the standard libraries' routines do to their arguments. */
#include "planner/accesses/library_table.h"

#include "planner/source/syntax.h"

static const ListedRoutine C_ROUTINES[] = {
    {"memset bzero fill fill_n iota generate generate_n", {EFFECT_WRITES, EFFECT_USES}, false},
    {"memcpy memmove strcpy strncpy sprintf snprintf", {EFFECT_WRITES, EFFECT_READS}, false},
    {"sort stable_sort partial_sort nth_element reverse rotate qsort shuffle make_heap push_heap "
     "pop_heap next_permutation unique partition strcat",
     {EFFECT_REWRITES, EFFECT_USES},
     false},
    {"copy copy_n copy_if partial_sum adjacent_difference reverse_copy transform",
     {EFFECT_READS, EFFECT_USES, EFFECT_WRITES, EFFECT_USES},
     false},
    {"memcmp strcmp strncmp strlen accumulate inner_product count count_if all_of any_of none_of "
     "equal find find_if min_element max_element lower_bound upper_bound binary_search printf "
     "fprintf puts",
     {EFFECT_READS},
     false},
    {"sincos sincosf frexp frexpf modf modff", {EFFECT_USES, EFFECT_WRITES}, false},
    {"tie", {EFFECT_SETS}, false},
    {"free delete min max clamp", {EFFECT_USES}, false},
    {"exit _exit _Exit quick_exit abort assert terminate throw __builtin_unreachable "
     "__builtin_trap",
     {EFFECT_USES},
     true},
    {0},
};

static const ListedRoutine BINARY_TRANSFORM = {
    "transform", {EFFECT_READS, EFFECT_USES, EFFECT_READS, EFFECT_WRITES, EFFECT_USES}, false};

static const ListedRoutine FORTRAN_ROUTINES[] = {
    {"size lbound ubound shape kind len huge tiny epsilon allocated associated present",
     {EFFECT_NONE},
     false},
    {"allocate deallocate nullify random_number cpu_time system_clock", {EFFECT_SETS}, false},
    {"abs achar acos aimag aint all alog amax1 amin1 amod anint any asin atan atan2 btest ceiling "
     "char cmplx conjg cos cosh count cshift dabs datan dble dcmplx dcos dexp dfloat dim dlog "
     "dmax1 dmin1 dot_product dsign dsin dsqrt eoshift erf erfc exp float floor gamma hypot iabs "
     "iachar iand ibclr ibits ibset ichar idint ieor ifix index int ior ishft ishftc leadz "
     "len_trim log log10 log_gamma matmul max max0 maxloc maxval merge min min0 minloc minval mod "
     "modulo nint norm2 not pack popcnt product real reshape shiftl shiftr sign sin sinh sngl "
     "spread sqrt sum tan tanh trailz transfer transpose trim print write",
     {EFFECT_USES},
     false},
    {"stop error", {EFFECT_USES}, true},
    {0},
};

const ListedRoutine *listed_routine(const char *name, int argument_count, bool is_fortran)
{
    if (!is_fortran && argument_count == LISTED_ARGUMENTS && word_in(name, BINARY_TRANSFORM.names))
        return &BINARY_TRANSFORM;
    for (const ListedRoutine *routine = is_fortran ? FORTRAN_ROUTINES : C_ROUTINES; routine->names;
         routine++)
        if (word_in(name, routine->names))
            return routine;
    return NULL;
}

bool library_is_pure(const char *name)
{
    return word_in(name, "min max clamp MIN MAX abs labs llabs fabs fabsf fmin fminf fmax fmaxf "
                         "sqrt sqrtf cbrt hypot pow powf exp expf log logf log1p log2 log10 sin "
                         "sinf cos cosf tan tanh atan atan2 floor ceil round fmod fma operator[] "
                         "size length");
}

ArgumentEffect listed_effect(const ListedRoutine *routine, int argument)
{
    int index = MIN(argument, LISTED_ARGUMENTS - 1);
    while (routine->effects[index] == EFFECT_REPEAT)
        index--;
    return routine->effects[index];
}
