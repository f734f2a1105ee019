/* Recursions and sibling calls. The first argument names one, and the second sets its size. Those
 * whose names start with `trap` must get no tasks. */
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Node {
    struct Node *left, *right, *child, *sibling;
    long value, size;
} Node;

static int size;
static int *numbers, *spare;
static long found, last_leaf;
static jmp_buf escape;

static long churn(long seed)
{
    for (int i = 0; i < 60; i++)
        seed = (seed * 31 + 7) % 1000003;
    return seed;
}

static void merge(int *data, int *scratch, int half, int count)
{
    memcpy(scratch, data, half * sizeof *data);
    for (int left = 0, right = half, out = 0; left < half;)
        data[out++] =
            right < count && data[right] < scratch[left] ? data[right++] : scratch[left++];
}

static void merge_sort(int *data, int *scratch, int count)
{
    if (count < 2)
        return;
    int half = count / 2;
    merge_sort(data, scratch, half);
    merge_sort(data + half, scratch + half, count - half);
    merge(data, scratch, half, count);
}

static void trap_scratch(int *data, int count)
{
    if (count < 2)
        return;
    int half = count / 2;
    trap_scratch(data, half);
    trap_scratch(data + half, count - half);
    merge(data, spare, half, count);
}

static int partition(int *data, int low, int high)
{
    int pivot = data[high], split = low;
    for (int i = low; i <= high; i++) {
        int held = data[i];
        if (held <= pivot)
            data[i] = data[split], data[split++] = held;
    }
    return split - 1;
}

static void quicksort(int *data, int low, int high)
{
    if (low < high) {
        int split = partition(data, low, high);
        quicksort(data, low, split - 1);
        quicksort(data, split + 1, high);
    }
}

/* One pair of neighbours among all the leaves meets, and the last call is a jump. */
static void trap_rare(int *data, int low, int high)
{
    if (high - low == 1) {
        data[low] = (int)churn(data[low] + (low == size / 2 + 1 ? data[low - 1] : 0));
        return;
    }
    trap_rare(data, low, (low + high) / 2);
    trap_rare(data, (low + high) / 2, high);
}

static long fibonacci(int n)
{
    return n < 2 ? churn(n) : fibonacci(n - 1) + fibonacci(n - 2);
}

static double area(double from, double to, double rough)
{
    double middle = (from + to) / 2;
    double left = sin(from * from) * (middle - from), right = sin(middle * middle) * (to - middle);
    if (to - from < 40.0 / size)
        return rough;
    const double first = area(from, middle, left);
    const double second = area(middle, to, right);
    return first + second;
}

static Node *build(int count, long seed)
{
    if (count == 0)
        return NULL;
    Node *node = calloc(1, sizeof *node);
    node->value = churn(seed);
    node->left = build(count / 2, 2 * seed);
    node->right = build((count - 1) / 2, 2 * seed + 1);
    node->child = node->left;
    if (node->left)
        node->left->sibling = node->right;
    return node;
}

static long tree_sum(const Node *node)
{
    long total = churn(node->value);
    if (node->left)
        total += tree_sum(node->left);
    if (node->right)
        total += tree_sum(node->right);
    return total;
}

static double weigh(const Node *node)
{
    double total = 1.0 / (double)(churn(node->value) + 1);
    for (const Node *child = node->child; child; child = child->sibling)
        total += weigh(child);
    return total;
}

static long deepest(const Node *node)
{
    long best = 0;
    for (const Node *child = node->child; child; child = child->sibling) {
        long below = deepest(child);
        if (below > best)
            best = below;
    }
    return best + churn(node->value) % 9;
}

static long queens(int n, int row, unsigned columns, unsigned rising, unsigned falling)
{
    if (row == n)
        return 1;
    long count = 0;
    for (int column = 0; column < n; column++) {
        unsigned bit = 1U << column;
        if (!((columns | rising | falling) & bit))
            count += queens(n, row + 1, columns | bit, (rising | bit) << 1, (falling | bit) >> 1);
    }
    return count;
}

static int is_safe(const char *board, int row)
{
    for (int earlier = 0; earlier < row; earlier++)
        if (board[earlier] == board[row] || abs(board[earlier] - board[row]) == row - earlier)
            return 0;
    return 1;
}

static void place(int n, int row, char *board, int *solutions)
{
    int column, below;
    *solutions = row == n;
    if (row == n)
        return;
    for (column = 0; column < n; column++) {
        board[row] = (char)column;
        if (is_safe(board, row)) {
            place(n, row + 1, board, &below);
            *solutions += below;
        }
    }
}

/* Each level reads what the level below it left in the board. */
static long trap_board(int n, int row, char *board)
{
    if (row == n)
        return churn(board[row - 1]);
    long total = 0;
    for (int column = 0; column < 3; column++) {
        board[row] = (char)(board[row + 1] + column);
        total += trap_board(n, row + 1, board);
    }
    return total;
}

static void subsets(int left, long sum)
{
    if (left == 0) {
        if (churn(sum) % 64 == 0)
            found++;
        return;
    }
    subsets(left - 1, sum);
    subsets(left - 1, sum + left * left);
}

static void trap_order(int left, long sum)
{
    if (left == 0) {
        if (churn(sum) % 64 == 0)
            last_leaf = sum;
        return;
    }
    trap_order(left - 1, sum);
    trap_order(left - 1, sum + left * left);
}

/* The optimiser keeps this static in a register. */
static long trap_static(int left, long sum)
{
    static long held;
    if (left == 0) {
        held = churn(sum);
        return churn(held) + held;
    }
    return trap_static(left - 1, sum) + trap_static(left - 1, sum + left);
}

static void trap_print(int left, long sum)
{
    if (left == 0) {
        if (churn(sum) % 512 == 0)
            printf("%ld\n", sum);
        return;
    }
    trap_print(left - 1, sum);
    trap_print(left - 1, sum + left * left);
}

static long trap_random(int left)
{
    if (left == 0)
        return churn(rand());
    long first = trap_random(left - 1);
    long second = trap_random(left - 1);
    return first - second;
}

static void trap_jump(int left, long sum)
{
    if (left == 0) {
        if (churn(sum) < 0)
            longjmp(escape, 1);
        return;
    }
    trap_jump(left - 1, sum);
    trap_jump(left - 1, sum + left);
}

static long trap_chain(int left, long sum)
{
    if (left == 0)
        return churn(sum);
    long first = trap_chain(left - 1, sum);
    long second = trap_chain(left - 1, first);
    return first ^ second;
}

/* Both calls add to a variable of their caller's frame, by another name. */
static void trap_frame(int left, long *out)
{
    long own = left, *alias = &own;
    if (left == 0) {
        *out = churn(*out);
        return;
    }
    trap_frame(left - 1, alias);
    trap_frame(left - 1, alias);
    *out = own + *out % 7;
}

static long trap_stack(int low, int high)
{
    volatile char pad[3000];
    pad[low % 3000] = (char)low;
    if (high - low == 1)
        return churn(low);
    int split = high - low > size - 1000 ? low + 1 : (low + high) / 2;
    long first = trap_stack(low, split);
    long second = trap_stack(split, high);
    return first + second + pad[low % 3000];
}

__attribute__((noinline)) static long scramble(int *data, int count)
{
    for (int i = 1; i < count; i++)
        data[i] = (int)churn(data[i - 1] + data[i]);
    return data[count - 1];
}

static long phases(int count)
{
    long first = scramble(numbers, count);
    long second = scramble(spare, count);
    return first * 3 + second;
}

static long trap_phases(int count)
{
    long first = scramble(numbers, count / 2 + 1);
    long second = scramble(numbers + count / 2, count / 2);
    return first * 3 + second;
}

static long count_placings(int n)
{
    char board[32] = {0};
    int solutions;
    place(n, 0, board, &solutions);
    return solutions;
}

int main(int argc, char **argv)
{
    const char *name = argv[argc - 2];
    size = atoi(argv[argc - 1]);
    int levels = (int)log2(size);
    numbers = calloc(size, sizeof *numbers);
    spare = calloc(size, sizeof *spare);
    for (long i = 0; i < size; i++)
        numbers[i] = (int)(i * i * 7919 % 1000003);
    long answer = 0;
    double real = 0;
    char board[32] = {0};
    if (!strcmp(name, "merge_sort"))
        merge_sort(numbers, spare, size);
    if (!strcmp(name, "quicksort"))
        quicksort(numbers, 0, size - 1);
    if (!strcmp(name, "fibonacci"))
        answer = fibonacci(levels * 3 / 2);
    if (!strcmp(name, "area"))
        real = area(0, 10, 0);
    if (!strcmp(name, "build"))
        answer = build(size, 1)->left->right->value;
    if (!strcmp(name, "tree_sum"))
        answer = tree_sum(build(size, 1));
    if (!strcmp(name, "weigh"))
        real = weigh(build(size, 1));
    if (!strcmp(name, "deepest"))
        answer = deepest(build(size, 1));
    if (!strcmp(name, "queens"))
        answer = queens(levels * 2 / 3, 0, 0, 0, 0);
    if (!strcmp(name, "place"))
        answer = count_placings(levels * 2 / 3);
    if (!strcmp(name, "subsets"))
        subsets(levels, 0);
    if (!strcmp(name, "phases"))
        answer = phases(size);
    if (!strcmp(name, "trap_scratch"))
        trap_scratch(numbers, size);
    if (!strcmp(name, "trap_rare"))
        trap_rare(numbers, 0, size);
    if (!strcmp(name, "trap_board"))
        answer = trap_board(levels * 2 / 3, 0, board);
    if (!strcmp(name, "trap_order"))
        trap_order(levels, 0);
    if (!strcmp(name, "trap_static"))
        answer = trap_static(levels, 0);
    if (!strcmp(name, "trap_print"))
        trap_print(levels, 0);
    if (!strcmp(name, "trap_random"))
        answer = trap_random(levels);
    if (!strcmp(name, "trap_jump") && !setjmp(escape))
        trap_jump(levels, 0);
    if (!strcmp(name, "trap_chain"))
        answer = trap_chain(levels, 0);
    if (!strcmp(name, "trap_frame"))
        trap_frame(levels, &answer);
    if (!strcmp(name, "trap_stack"))
        answer = trap_stack(0, size);
    if (!strcmp(name, "trap_phases"))
        answer = trap_phases(size);
    for (int i = 0; i < size; i++)
        answer = (answer * 3 + numbers[i] + spare[i] % 2 * !strcmp(name, "phases")) % 1000000007;
    printf("%ld %a %ld %ld\n", answer, real, found, last_leaf);
}
