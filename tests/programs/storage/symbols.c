/* What is left without debug information. */
#include "expect.h"

#include <stdlib.h>

static long totals[4];
static _Thread_local int depth;
int *buffer;

int main(void)
{
    static int calls;
    int on_stack;
    buffer = malloc(400);
    mark_loop(0, 0);
    expect(totals, sizeof totals, "totals global");
    expect(&calls, sizeof calls, "calls global");
    expect(&depth, sizeof depth, "depth global");
    expect(&on_stack, ANY_EXTENT, "- stack");
    expect(buffer, BLOCK, "buffer heap");
    stop();
    return 0;
}
