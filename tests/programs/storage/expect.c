/* Built without optimisation, so that each frame starts with its caller's frame pointer. */
#include "expect.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>

void mark_loop(int line, int end_line)
{
    void **frame = __builtin_frame_address(0);
    dprintf(1, "loop %p %p %lx %d %d\n", (char *)frame[1] - 1, (void *)(frame + 2),
            (unsigned long)frame[0], line, end_line);
}

void expect_at(const volatile void *begin, long size, const char *text, const void *code)
{
    size = size == BLOCK ? (long)malloc_usable_size((void *)begin) : size;
    dprintf(1, "expect %p %ld %p %s\n", begin, size, code, text);
}

void expect(const volatile void *begin, long size, const char *text)
{
    expect_at(begin, size, text, (char *)__builtin_return_address(0) - 1);
}

void stop(void)
{
    raise(SIGSTOP);
}
