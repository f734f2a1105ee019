/* Loops that write arrays and structures. tests/planner/test_advice.c explains the comments above them. */
#include "common.h"

typedef struct {
    double a, b;
    long count;
} Pair;

struct grid {
    int n;
    double *cells, sum;
};

static double shared_row[8], huge[1 << 20];
static long *global_count, totals[2];
static int global_bins = BINS;

static void erased(int n)
{
    double v[3], edge[3] = {7, 0, 0}, forwarded[N];
    Pair pair, total = {0};
    // gives: private(v,pair) firstprivate(edge)
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < 3; k++)
            v[k] = x[i] + k;
        pair.a = v[0], pair.b = v[2];
        edge[1] = pair.a;
        y[i] = pair.b + edge[0] + edge[1];
    }
    // gives: private(forwarded) schedule(static,1)
    for (int i = 0; i < 50; i++) {
        for (int j = i; j < 60; j++) {
            forwarded[j] = x[j] * i;
            y[i] += forwarded[j];
        }
    }
    // needs: same part of `total`
    for (int i = 0; i < n; i++) {
        total.a = x[i];
        total.count++;
        y[i] += total.a;
    }
    show("erased", total.count);
}

static void fill(double *row, int length, double value)
{
    while (length--)
        *row++ = value + length;
}

static double from_shared_row(double value)
{
    shared_row[0] = value;
    return shared_row[0] * 2;
}

static void scratch(int n, int length)
{
    double work[8], kept[8], one[8], other[8];
    // scratch=work gives: private(work)
    for (int i = 0; i < n; i++) {
        fill(work, length, x[i]);
        y[i] = work[key[i] % length];
    }
    // scratch=@2 gives: firstprivate(kept) lastprivate(kept)
    for (int i = 0; i < n; i++) {
        memset(kept, 0, sizeof kept);
        y[i] += kept[1] = x[i];
    }
    // scratch=@5 gives: private(one,other)
    for (int i = 0; i < n; i++) {
        double *from = one, *to = other;
        from[0] = x[i];
        for (int step = 0; step < 3; step++) {
            double *held = from;
            to[0] = from[0] + 1;
            from = to, to = held;
        }
        y[i] += from[0];
    }
    // needs: `shared_row`
    for (int i = 0; i < n; i++)
        y[i] += from_shared_row(x[i]);
    // scratch=huge needs: too much for its stack
    for (int i = 0; i < n; i++) {
        huge[0] = x[i];
        y[i] += huge[0];
    }
    show("scratch", kept[1]);
}

static void step_on(long *cell)
{
    cell[0] = cell[-1] + 3;
}

static void neighbours(int n, int base)
{
    static long offset[N], pairs[N][2];
    // needs: another iteration writes
    for (int i = 1; i < n - base; i++)
        offset[base + i] = offset[i - 1 + base] + 4;
    // needs: another iteration writes
    for (int i = n - 3; i >= 0; i--)
        pairs[i][1] = pairs[i + 2][1] + 1;
    // needs: another iteration writes
    for (long *cell = offset + 1; cell < offset + n; cell++)
        step_on(cell);
    // gives:
    for (int i = 1; i < n; i += 2) {
        offset[i] = offset[i - 1] + 1;
        pairs[i][0] = pairs[i - 2 + base][1];
    }
    // gives:
    for (int i = 1; i < n; i++)
        pairs[i][0] += pairs[i - 1][1];
    show("neighbours", offset[99] + pairs[9][0]);
}

static void leftovers(int n)
{
    double last[BINS] = {0};
    // scratch=last needs: may read what they leave
    for (int i = 0; i < n; i++) {
        last[key[i]] = x[i];
        y[i] = last[key[i]];
    }
    show("leftovers", last[3]);
}

static void heap(int n, double *buffer, struct grid *grid, int *found)
{
    // needs: behind `buffer` as scratch
    for (int i = 0; i < n; i++) {
        buffer[0] = x[i];
        y[i] = buffer[0] * 2;
    }
    // scratch=@2 needs: behind `buffer` as scratch
    for (int i = 0; i < n; i++) {
        buffer[key[i] % 2] = x[i];
        y[i] += buffer[key[i] % 2];
    }
    // scratch=@2 gives:
    for (int i = 0; i < n; i++) {
        double *own = calloc(2, sizeof *own);
        own[key[i] % 2] = x[i];
        y[i] += own[0];
        free(own);
    }
    // gives:
    for (int i = 0; i < grid->n; i++)
        grid->cells[i] += x[i];
    // needs: same part of `grid`
    for (int i = 0; i < n; i++)
        grid->sum += x[i];
    // needs: same place through `found`
    for (int i = 0; i < n; i++)
        if (x[i] < 0)
            *found = 1;
    show("heap", grid->sum);
}

static void tally(int n, int bins, long *count, long *passed, double *total)
{
    for (int b = 0; b < bins; b++)
        count[b] = 0;
    // reduced=@1 gives: reduction(+:count[:bins])
    for (int i = 0; i < n; i++)
        count[key[i]]++;
    // reduced=passed gives: reduction(+:passed[:bins])
    for (int i = 0; i < n; i++)
        passed[key[i]] += 2;
    // gives: reduction(+:total[:1])
    for (int i = 0; i < n; i++)
        *total += x[i];
}

static void histograms(int n)
{
    long fixed[BINS] = {0}, cleared[BINS], passed[BINS] = {0};
    double table[4][BINS] = {{0}}, total = 0, sums[3] = {0};
    long(*rows)[BINS] = calloc(2, sizeof *rows);
    double *most = calloc(n / 2, sizeof(double));
    // reduced=@1 reduced=@2 reduced=@3 reduced=@4 gives: reduction(+:fixed,table,rows[:2][:BINS]) reduction(max:most[:n / 2])
    for (int i = 0; i < n; i++) {
        fixed[key[i]]++;
        table[i % 4][key[i]] += x[i];
        rows[i % 2][key[i]] += 3;
        most[key[i]] = MAX(x[i], most[key[i]]);
    }
    for (int round = 0; round < 3; round++) {
        // gives: reduction(+:sums[round:1])
        for (int i = 0; i < n; i++)
            sums[round] += x[i] * round;
    }
    // reduced=@1 needs: `reduction(+:global_count[:global_bins])` for that
    for (int i = 0; i < n; i++)
        global_count[key[i]] += rows[1][key[i]];
    // gives: reduction(+:totals)
    for (int i = 0; i < n; i++)
        totals[1] += key[i];
    // reduced=fixed needs: same elements of `fixed`
    for (int i = 0; i < n; i++)
        y[i] = fixed[key[i]]++;
    tally(n, BINS, cleared, passed, &total);
    show("histograms", fixed[1] + table[1][7] + most[2] + cleared[3] + passed[4] + total + sums[2] +
                           global_count[5] + totals[1]);
    free(most);
    free(rows);
}

int main(void)
{
    double buffer[2];
    int found = 0;
    global_count = calloc(global_bins, sizeof *global_count);
    prepare();
    erased(N);
    scratch(N, 8);
    neighbours(N, 1);
    leftovers(N);
    heap(N, buffer, &(struct grid){.n = N, .cells = y}, &found);
    histograms(N);
    free(global_count);
    return 0;
}
