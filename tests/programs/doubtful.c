/* Loops whose addresses cannot be worked out ahead of the program. The first argument picks one,
 * and the second makes one iteration in so many depend on another, or none if it is 0. The third
 * is the seconds to run for; with a fourth, the program takes the debug registers for itself. */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KERNEL __attribute__((noinline))

enum { N = 4096, WINDOW = 15, NODES = 1023, DEPTH = 12, LONG = 1000000 };

typedef struct Node {
    struct Node *left, *right;
    double key, *weight;
} Node;

/* The identity, by way of the maths library. */
static int place_of(double position)
{
    return (int)lrint(cbrt(position * position * position));
}

KERNEL void scatter(double *out, const double *positions, int n)
{
    for (int i = 0; i < n; i++)
        out[place_of(positions[i])] = positions[i] * 0.5;
}

KERNEL void lookup(double *out, const double *table, const double *positions, int n)
{
    for (int i = 0; i < n; i++)
        out[i] = table[place_of(positions[i])] * 0.5 + 1;
}

KERNEL void gather(double *restrict out, const double *table, const int *indices, int n)
{
    for (int i = 0; i < n; i++)
        out[i] = table[indices[i]] * 0.5 + 1;
}

/* A window of WINDOW + 1 keeps one value from the iteration before. */
KERNEL void median(double *out, const double *in, double *window, const int *widths, int n)
{
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < WINDOW; k++)
            window[k] = sin(in[i] + k * 7);
        for (int k = 1; k < widths[i]; k++) {
            double moved = window[k];
            int j = k;
            for (; j > 0 && window[j - 1] > moved; j--)
                window[j] = window[j - 1];
            window[j] = moved;
        }
        out[i] = window[WINDOW / 2];
    }
}

/* An iteration that does not start the stack at 0 reads what an earlier one left there. */
KERNEL void stack(double *out, const double *in, double *pile, const int *skips, int n)
{
    for (int i = 0; i < n; i++) {
        int top = 0;
        for (int k = 0; k < DEPTH; k++) {
            double value = sin(in[i] + k);
            if (value > 0 || k == 0) {
                if (!skips[i])
                    pile[top] = value;
                top++;
            }
        }
        double product = 1;
        while (top > 0)
            product = product * 0.5 + pile[--top];
        out[i] = product;
    }
}

KERNEL void rows(double *cells, const int *reaches, int n)
{
    for (int i = 1; i < n; i++) {
        double *row = cells + i * WINDOW;
        for (int k = 0; k < WINDOW; k++)
            row[k] = sin(reaches[i] + k * 7);
        row[0] += row[place_of(2 - 3 * reaches[i])];
    }
}

KERNEL void deposit(double *grid, const double *positions, int n)
{
    for (int i = 0; i < n; i++)
        grid[place_of(positions[i]) & 63] += 0.5;
}

/* One entry, whose conflicts all lie in its last tenth. */
KERNEL void once(double *out, const double *table, int conflicts, int effort, int n)
{
    for (int i = 0; i < n; i++) {
        double position = conflicts && i > n * 0.9 ? i - 2 : n + i % 1000;
        for (int k = 0; k < effort; k++)
            position = exp(log(position));
        out[i] = table[place_of(position)] * 0.5 + 1;
    }
}

KERNEL double weigh(const Node *node, double key)
{
    if (!node)
        return 0;
    if (fabs(node->key - key) < 8)
        return weigh(node->left, key) * 0.5 + weigh(node->right, key) * 0.25 + *node->weight;
    return weigh(key < node->key ? node->left : node->right, key) * 0.5 + *node->weight;
}

KERNEL void walk(double *out, const Node *root, int n)
{
    for (int i = 0; i < n; i++)
        out[i] = weigh(root, i) * 0.01;
}

KERNEL void visit(double *total, const Node *node, double key)
{
    if (!node)
        return;
    visit(total, key < node->key ? node->left : node->right, key);
    *total = *total * 0.5 + node->key;
}

KERNEL void opaque(double *totals, const Node *root, int stride, int n)
{
    for (int i = 0; i < n; i++)
        visit(&totals[i * stride], root, i);
}

KERNEL double halve(double value)
{
    while (cbrt(value) > 1)
        value *= 0.5;
    return value;
}

static Node *plant(Node *nodes, double *weights, int low, int high)
{
    int middle = (low + high) / 2;
    if (low >= high)
        return NULL;
    nodes[middle] = (Node){plant(nodes, weights, low, middle),
                           plant(nodes, weights, middle + 1, high), middle, &weights[middle]};
    return &nodes[middle];
}

/* As a debugger might. */
static int take_slots(void)
{
    static long unused;
    struct perf_event_attr attr = {.type = PERF_TYPE_BREAKPOINT,
                                   .size = sizeof attr,
                                   .bp_type = HW_BREAKPOINT_W,
                                   .bp_addr = (unsigned long)&unused,
                                   .bp_len = sizeof unused,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1};
    int taken = 0;
    while (taken < 4 && syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) >= 0)
        taken++;
    return taken;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    const char *name = argv[1];
    int period = atoi(argv[2]);
    double *out = calloc(LONG + N, sizeof *out), *positions = calloc(N, sizeof *positions);
    double *scratch = calloc(64, sizeof *scratch);
    int *numbers = calloc(N, sizeof *numbers);
    Node *root = plant(calloc(NODES, sizeof *root), period ? out : out + N, 0, NODES);
    for (int i = 0; i < N; i++) {
        int conflicts = period && i % period == period - 1;
        if (!strcmp(name, "scatter"))
            positions[i] = (i - conflicts) * 5 % N;
        else
            positions[i] = conflicts ? i - 1 : N + i * 5 % N;
        numbers[i] = !strcmp(name, "gather")   ? (conflicts ? i - 64 * (i > 64) : positions[i])
                     : !strcmp(name, "median") ? WINDOW + conflicts
                                               : conflicts;
    }
    if (!strcmp(name, "once"))
        once(out, out, period, (int)(atof(argv[3]) * 50), LONG);
    if (argc == 5 && !take_slots())
        return 3;
    while (strcmp(name, "once") && (double)clock() / CLOCKS_PER_SEC < atof(argv[3])) {
        if (!strcmp(name, "scatter"))
            scatter(out, positions, N);
        else if (!strcmp(name, "lookup"))
            lookup(out, out, positions, N);
        else if (!strcmp(name, "gather"))
            for (int repeat = 0; repeat < 50; repeat++)
                gather(out, out, numbers, N);
        else if (!strcmp(name, "median"))
            median(out, positions, scratch, numbers, N);
        else if (!strcmp(name, "stack"))
            stack(out, positions, scratch, numbers, N);
        else if (!strcmp(name, "rows"))
            rows(out, numbers, N);
        else if (!strcmp(name, "deposit"))
            deposit(scratch, positions, N);
        else if (!strcmp(name, "walk"))
            walk(out, root, NODES);
        else if (!strcmp(name, "opaque"))
            opaque(out, root, !period, NODES);
        else
            for (int i = 0; i < N; i++)
                out[i] = halve(1000 + i % 7); /* ten halvings */
    }
    printf("%g\n", out[N / 8]);
    return 0;
}
