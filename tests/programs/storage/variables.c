/* Globals, the stack and the heap, as C reaches them. */
#include "expect.h"

#include <stdlib.h>

#define WHOLE(object) &(object), sizeof(object)
#define APART __attribute__((noinline))

struct counts {
    long calls;
    int by_kind[4];
    struct {
        short low, high;
    } range;
};
struct workspace {
    int stride;
    int *score;
    struct counts *counts;
};
struct document {
    struct document *next;
    int pages;
};

static struct counts stats, table[8];
static _Thread_local struct counts per_thread;
static _Thread_local double *thread_buffer;
static float *lookup;
struct document *queue;
volatile int rounds = 3;

static inline __attribute__((always_inline)) void inlined(void)
{
    char digits[24];
    /* clang may leave it out, and then those that share its slot must not lend their names. */
    expect(digits, ANY_EXTENT, "(digits stack array|- stack) local");
}

APART static void callee(void)
{
    static int calls_so_far;
    char frame[64];
    int *own = malloc(100);
    expect(WHOLE(calls_so_far), "calls_so_far global");
    expect(frame, ANY_EXTENT, "- stack local");
    expect(own, BLOCK, "own heap array");
    stop();
    free(own);
}

/* Optimising, clang 19 gives an array of run-time size no location. */
#if __clang_major__ > 14 && defined __OPTIMIZE__
#define SIZED_LATE "(sized_late stack array|- stack)"
#else
#define SIZED_LATE "sized_late stack array"
#endif

APART void run(struct workspace *work, double **rows, int count)
{
    struct counts totals;
    double sized_late[count + 8];
    {
        int before[32];
        expect(before, ANY_EXTENT, "");
    }
    int line = __LINE__ + 1;
    for (int round = 0; round < rounds; round++) {
        double *row = rows[round];
        mark_loop(line, line + 26);
        expect(WHOLE(totals.range.high), "totals.range.high stack");
        expect(&sized_late[5], ANY_EXTENT, SIZED_LATE);
        {
            int first[32];
            expect(WHOLE(first), "first stack array local");
        }
        {
            int second[32];
            expect(WHOLE(second), "second stack array local");
        }
        inlined();
        expect(WHOLE(work->stride), "work->stride heap");
        expect(work->score, BLOCK, "work->score heap array");
        expect(WHOLE(work->counts->by_kind), "work->counts->by_kind heap array");
        expect(rows, BLOCK, "rows heap array");
        expect(row, BLOCK, "rows heap array");
        expect(rows[count - 1], BLOCK, "rows heap array");
        expect(lookup, BLOCK, "lookup heap array");
        expect(thread_buffer, BLOCK, "thread_buffer heap array");
        expect(WHOLE(queue->pages), "queue->pages heap");
        expect(queue->next->next, BLOCK, "queue heap");
        callee();
        row[0] = work->stride;
    }
    expect(work, ANY_EXTENT, "");
}

int main(void)
{
    struct counts in_caller;
    struct workspace *work = malloc(sizeof *work);
    work->score = malloc(4000);
    work->counts = malloc(sizeof *work->counts);
    double **rows = malloc(100 * sizeof *rows);
    for (int index = 0; index < 100; index++)
        rows[index] = malloc(800);
    for (int index = 0; index < 5; index++) {
        struct document *document = malloc(sizeof *document);
        document->next = queue;
        queue = document;
    }
    lookup = malloc(1 << 24);
    thread_buffer = malloc(256);
    char *of_caller = malloc(300);
    expect(of_caller, BLOCK, "of_caller heap array");
    expect(WHOLE(stats.calls), "stats.calls global");
    expect(WHOLE(stats.by_kind), "stats.by_kind global array");
    expect(WHOLE(table), "table global array");
    expect(WHOLE(per_thread.range.low), "per_thread.range.low global");
    expect(WHOLE(in_caller.calls), "in_caller.calls stack");
    run(work, rows, 97 + rounds);
    free(of_caller);
}
