/* Totals, scratch memory and tables. tests/planner/test_rewrite.c explains the comments. */
#include "work.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct statistics {
    long odd, even;
    unsigned largest;
};

struct workspace {
    unsigned *cells;
    int length;
};

static long calls;
static int histogram[16];
static unsigned scratch[64], table[40], common_cells[64];
static char seen[40];
static int workspaces_made;

static unsigned counted(unsigned seed)
{
    unsigned value = work(seed);
    calls++;
    histogram[value % 16] += 2;
    return value;
}

static void tally(struct statistics *statistics, unsigned value)
{
    if (value & 1)
        statistics->odd++;
    else
        statistics->even++;
    if (value > statistics->largest)
        statistics->largest = value;
}

static void totals(int n, unsigned *out, struct statistics *given)
{
    struct statistics own = {5, 6, 0};
    calls = 100;
    // reduced=calls reduced=histogram edits: merge the copies
    for (int i = 0; i < n; i++)
        out[i] = counted(i);
    // reduced=own edits: merge the copies
    for (int i = 0; i < n; i++)
        tally(&own, work(i));
    // reduced=given edits: atomically
    for (int i = 0; i < n; i++)
        tally(given, work(i + 9));
    printf("%ld %d %ld %ld %u\n", calls, histogram[3], own.odd, own.even, own.largest);
}

static __attribute__((noinline)) unsigned mix(unsigned *cells, int length, unsigned seed)
{
    for (int k = 0; k < length; k++)
        cells[k] = seed * k;
    return cells[work(seed) % length];
}

static unsigned mix_in_static(unsigned seed)
{
    return mix(scratch, 64, seed);
}

static struct workspace *workspace_new(int length)
{
    struct workspace *made = malloc(sizeof *made);
    made->cells = malloc(sizeof *made->cells * length);
    made->length = length;
    return made;
}

static void workspace_free(struct workspace *workspace)
{
    free(workspace->cells);
    free(workspace);
}

static void buffers(int n, unsigned *out)
{
    unsigned *buffer = malloc(sizeof *buffer * n);
    // scratch=buffer@cells[k]~= edits: Make `buffer` once in each thread
    for (int i = 0; i < n; i++)
        out[i] += mix(buffer, n, i);
    free(buffer);

    struct workspace *first = workspace_new(n), *second = workspace_new(9);
    if (!first)
        return;
    // scratch=first@cells[k]~= scratch=second@cells[k]~= edits: Make `second` once in each thread
    for (int i = 0; i < n; i++)
        out[i] += mix(second->cells, second->length, mix(first->cells, first->length, i));
    workspace_free(first), workspace_free(second);

    // scratch=scratch@cells[k]~= edits: threadprivate
    for (int i = 0; i < n; i++)
        out[i] += mix_in_static(i);
}

static unsigned *numbered_buffer(void)
{
    workspaces_made++;
    return malloc(sizeof(unsigned) * 64);
}

static unsigned *the_buffer(void)
{
    return common_cells;
}

static void false_buffers(int n, unsigned *out)
{
    unsigned *numbered = numbered_buffer();
    // scratch=numbered@cells[k]~= lacks: once in each thread
    for (int i = 0; i < n; i++)
        out[i] += mix(numbered, 64, i);
    free(numbered);

    unsigned *only = the_buffer();
    // scratch=only@cells[k]~= lacks: once in each thread
    for (int i = 0; i < n; i++)
        out[i] += mix(only, 64, i);

    int length = 64;
    unsigned *early = malloc(sizeof *early * length);
    length = 1;
    // scratch=early@cells[k]~= lacks: once in each thread
    for (int i = 0; i < n; i++)
        out[i] += mix(early, 64, i) + length;
    free(early);

    unsigned *kept = malloc(sizeof *kept * 64);
    // scratch=kept@cells[k]~= lacks: once in each thread
    for (int i = 0; i < n; i++)
        out[i] += mix(kept, 64, i);
    printf("%u %d\n", kept[5], workspaces_made);
    free(kept);
}

static unsigned remembered(int key)
{
    if (!table[key])
        table[key] = work(key);
    return table[key];
}

static unsigned first_sight(int key)
{
    int is_new = 0;
    if (!seen[key]) {
        seen[key] = 1;
        is_new = 1;
    }
    return is_new;
}

static void tables(int n, unsigned *out)
{
    // flow=table@table[key]~= edits: behind a lock
    for (int i = 0; i < n; i++)
        out[i] += work(remembered(i % 40) + i);
    // flow=seen@seen[key]~= lacks: behind a lock
    for (int i = 0; i < n; i++)
        out[i] += work(first_sight(i % 40) + i);
}

int main(void)
{
    int n = item_total;
    unsigned *out = calloc(n, sizeof *out);
    struct statistics given = {0};
    unsigned long check = 0;
    totals(n, out, &given);
    buffers(n, out);
    false_buffers(n, out);
    tables(n, out);
    for (int i = 0; i < n; i++)
        check = check * 31 + out[i];
    printf("%lu %ld %u\n", check, given.odd, given.largest);
    free(out);
}
