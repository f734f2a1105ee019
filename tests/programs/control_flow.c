/* Functions whose control-flow graphs are known. It is built, and never run. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEPT __attribute__((noinline))

volatile int sink;

KEPT static void give_up(const char *why)
{
    puts(why);
    exit(1);
}

KEPT __attribute__((cold)) void complain(int value)
{
    sink = value;
}

KEPT int switch_in_loop(const int *codes, int count)
{
    int total = 0;
    for (int i = 0; i < count; i++) {
        switch (codes[i]) {
        case 0:
            total += sink;
            break;
        case 1:
            total *= sink;
            break;
        case 2:
            total ^= sink;
            break;
        case 3:
            sink = total;
            break;
        case 4:
            total -= sink * 5;
            break;
        case 5:
            total /= sink;
            break;
        }
    }
    return total;
}

KEPT int unguarded_switch(unsigned code)
{
    switch (code) {
    case 0:
        return sink + 1;
    case 1:
        return sink * 7;
    case 2:
        return sink ^ 9;
    case 3:
        return sink >> 2;
    case 4:
        return 100 / sink;
    default:
        __builtin_unreachable();
    }
}

KEPT int interpret(const unsigned char *program)
{
    static const void *const handlers[] = {&&add, &&scale, &&stop};
    int value = 0;
    goto *handlers[*program++];
add:
    value += sink;
    goto *handlers[*program++];
scale:
    value *= sink;
    goto *handlers[*program++];
stop:
    return value;
}

KEPT int checked(int first, int second)
{
    if (first < 0)
        give_up("first");
    if (second < 0)
        abort();
    return first / second;
}

KEPT void loop_with_cold_path(const int *values, int count)
{
    for (int i = 0; i < count; i++) {
        if (values[i] == 42) {
            complain(i);
            complain(count);
        }
        sink = values[i];
    }
}

KEPT double calls_libraries(char *to, const char *from, size_t size, double angle)
{
    memcpy(to, from, size);
    return sin(angle);
}

void (*hook)(void) = abort;

KEPT int calls_hook(void)
{
    hook();
    return sink;
}

int main(int count, char **words)
{
    return checked(count, (int)strlen(words[0]));
}
