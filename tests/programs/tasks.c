/* Functions whose calls are independent. With -DTWIN, each gets a dependence. The argument names
 * the one to run, which is repeated for a tenth of a second. */
#include "time_scale.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SEPARATE __attribute__((noinline))
#ifdef TWIN
#define EITHER(independent, dependent) dependent
#else
#define EITHER(independent, dependent) independent
#endif

enum { KEYS = 1 << 18, QUEENS = 10, CELLS = 1 << 16, ORDER = 128, TILE = 4 };

int keys[KEYS], spare[KEYS];
double left[ORDER * ORDER], right[ORDER * ORDER], product[ORDER * ORDER];
unsigned long digest;
volatile int one = 1;

static void merge_sort(int *values, int *scratch, int low, int high)
{
    if (high - low < 2)
        return;
    int middle = (low + high) / 2;
    merge_sort(values, scratch, low, middle);
    merge_sort(values, scratch, middle, high);
    int *merged = scratch + EITHER(low, 0), i = low, j = middle, k = 0;
    while (i < middle && j < high)
        merged[k++] = values[i] <= values[j] ? values[i++] : values[j++];
    while (i < middle)
        merged[k++] = values[i++];
    memcpy(values + low, merged, k * sizeof *merged);
}

static void quicksort(int *values, int low, int high)
{
    if (low >= high)
        return;
    int pivot = values[(low + high) / 2], i = low, j = high;
    while (i <= j) {
        while (values[i] < pivot)
            i++;
        while (values[j] > pivot)
            j--;
        if (i <= j) {
            int kept = values[i];
            values[i++] = values[j];
            values[j--] = kept;
        }
    }
    EITHER(, digest = digest * 31 + pivot);
    quicksort(values, low, j);
    quicksort(values, i, high);
}

static int is_safe(const int *board, int row, int column)
{
    for (int i = 0; i < row; i++)
        if (board[i] == column || abs(board[i] - column) == row - i)
            return 0;
    return 1;
}

static long queens(int *board, int row, int size)
{
    if (row == size)
        return 1;
    long count = 0;
    for (int column = 0; column < size; column++) {
        if (!is_safe(board, row, column))
            continue;
#ifdef TWIN
        int *copy = board;
#else
        int copy[QUEENS];
        memcpy(copy, board, sizeof copy);
#endif
        copy[row] = column;
        count += queens(copy, row + 1, size);
    }
    return count;
}

static long fibonacci(int n, long seed)
{
    if (n < 2)
        return n + seed;
    long first = fibonacci(n - 1, seed);
    return first + fibonacci(n - 2, EITHER(seed, first % 7));
}

typedef struct Node {
    struct Node *children[2];
    long value;
} Node;

static Node *grow(int depth)
{
    Node *node = depth ? malloc(sizeof *node) : NULL;
    if (node)
        *node = (Node){{grow(depth - 1), grow(depth - 1)}, depth};
    return node;
}

static long tree_sum(Node *node)
{
    if (!node)
        return 0;
    EITHER(, node->value = digest++);
    return node->value + tree_sum(node->children[0]) + tree_sum(node->children[1]);
}

static void multiply(double *c, const double *a, const double *b, int n)
{
    if (n <= TILE) {
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                for (int k = 0; k < n; k++)
                    c[i * ORDER + j] += a[i * ORDER + k] * b[k * ORDER + j];
        return;
    }
    int half = n / 2, down = half * ORDER, across = EITHER(half, 0), below = EITHER(down, 0);
    multiply(c, a, b, half);
    multiply(c + across, a, b + half, half);
    multiply(c + below, a + down, b, half);
    multiply(c + below + across, a + down, b + half, half);
    multiply(c, a + half, b + down, half);
    multiply(c + across, a + half, b + down + half, half);
    multiply(c + below, a + down + half, b + down, half);
    multiply(c + below + across, a + down + half, b + down + half, half);
}

SEPARATE static void smooth(double *values, int count)
{
    for (int i = 1; i < count; i++)
        values[i] = values[i - 1] / 3 + i;
}

SEPARATE static double fold(const double *values, int count, double total)
{
    for (int i = 0; i < count; i++)
        total = total / 3 + values[i];
    return total;
}

SEPARATE double phases(double *first, double *second, int count)
{
    smooth(first, count);
    return 1 + fold(second, count, 0);
}

/* Its last call becomes a jump. */
SEPARATE void last_call(double *first, double *second, int count)
{
    smooth(first, count);
    smooth(second, count);
}

SEPARATE double results(double *first, double *second, int count)
{
    double total = fold(first, count, 0);
    return total + fold(second, count, EITHER(0, total));
}

SEPARATE void loops(double *first, double *second, int count)
{
    for (int i = 1; i < count; i++)
        first[i] = first[i - 1] / 3 + i;
    for (int i = 1; i < count; i++)
        second[i] = second[i - 1] / 5 - i;
}

static void shuffle(void)
{
    static unsigned state = 1;
    for (int i = 0; i < KEYS; i++)
        keys[i] = (int)((state = state * 1664525 + 1013904223) >> 8);
}

int main(int count, char **arguments)
{
    const char *name = count > 1 ? arguments[1] : "";
    double *cells = calloc(2 * CELLS, sizeof *cells), total = 0;
    double *others = cells + EITHER(CELLS, CELLS / 2) * one;
    Node *tree = grow(strcmp(name, "tree_sum") == 0 ? 16 : 0);
    int board[QUEENS] = {0};
    for (clock_t end = CLOCKS_PER_SEC / 10 * time_scale(); clock() < end;) {
        if (strcmp(name, "merge_sort") == 0)
            shuffle(), merge_sort(keys, spare, 0, KEYS * one);
        else if (strcmp(name, "quicksort") == 0)
            shuffle(), quicksort(keys, 0, KEYS * one - 1);
        else if (strcmp(name, "queens") == 0)
            total += queens(board, 0, QUEENS * one);
        else if (strcmp(name, "fibonacci") == 0)
            total += fibonacci(30 * one, one);
        else if (strcmp(name, "tree_sum") == 0)
            total += tree_sum(tree);
        else if (strcmp(name, "multiply") == 0)
            multiply(product, left, right, ORDER * one);
        else if (strcmp(name, "phases") == 0)
            total += phases(cells, others, CELLS * one);
        else if (strcmp(name, "last_call") == 0)
            last_call(cells, others, CELLS * one);
        else if (strcmp(name, "results") == 0)
            total += results(cells, others, CELLS * one);
        else
            loops(cells, others, CELLS * one);
    }
    printf("%g %lu\n", total, digest);
    return 0;
}
