/* Loops of many forms. tests/planner/test_advice.c explains the comments above them. */
#include "common.h"

static void heads(int n)
{
    int i, j;
    // gives:
    for (double *p = y; p != y + n; ++p)
        *p += 1;
    // gives:
    for (size_t k = n; 0 < k; k = k - 1)
        y[k - 1] += k;
    // needs: set one index
    for (i = 0, j = n - 1; i < n; i++, j--)
        y[i] += x[j];
    // needs: compare the bare index
    for (i = 0; i + 1 < n; i++)
        y[i] += x[i + 1];
    // needs: step the index alone
    for (i = 1; i < n; i *= 2)
        y[i] += 1;
    // needs: integer bound
    for (i = 0; i < sqrt(n); i++)
        y[i] += 1;
    // needs: count with an integer
    for (double t = 0; t < 8; t += 1)
        y[(int)t] += 1;
    // needs: step of one
    for (i = 0; i != n; i += 2)
        y[i] += 1;
    i = 0;
    // needs: counted `for`
    while (i < n)
        y[i++] += 1;
    // needs: changes the index
    for (i = 0; i < n; i++)
        y[i++] += 1;
    show("heads", 0);
}

static int exits(int n)
{
    // needs: leaves the loop early
    for (int i = 0; i < n; i++) {
        if (x[i] < 0)
            break;
        y[i] = 1;
    }
    // needs: leaves the loop early
    for (int i = 0; i < n; i++)
        if (x[i] < 0)
            goto failed;
    // needs: leaves the loop early
    for (int i = 0; i < n; i++)
        if (x[i] < 0)
            return 1;
    int j;
    // gives: private(j)
    for (int i = 0; i < n; i++) {
        if (x[i] < 0)
            exit(1);
        for (j = 0; j < 9; j++) {
            if (j == key[i])
                goto next;
            if (j > 5)
                break;
        }
        y[i] += j;
    next:;
    }
    // needs: could not be read
    for (int i = 0; i < n; i++)
        __asm__("" : "+m"(y[i]));
    show("exits", 0);
failed:
    return 0;
}

static void nests(int n)
{
    double(*cube)[10][10] = (void *)y;
    int j, k;
    // trips=3 gives: private(j,k) collapse(2)
    for (int i = 0; i < 3; i++)
        // trips=10 gives: private(k) collapse(2)
        for (j = 0; j < 10; j++)
            // trips=10 gives:
            for (k = 0; k < 10; k++)
                cube[i][j][k] = i + j * k;
    // trips=3 gives:
    for (int i = 0; i < 3; i++)
        // trips=3000 gives: reduction(+:y)
        for (int j = 0; j < n; j++)
            y[i] += x[j];
    // trips=3000 gives: schedule(static,8)
    for (int i = 0; i < n; i++)
        for (int j = 0; j < i; j++)
            y[i] += key[j];
    // trips=3000 irregular gives: schedule(dynamic,8)
    for (int i = 0; i < n; i++)
        for (int left = key[i]; left > 0; left /= 2)
            y[i] += 1;
    // trips=3000 irregular gives:
    for (int i = 0; i < n; i++)
        for (int j = 0; j < BINS; j++)
            y[i] += sqrt(x[i] + j);
    show("nests", 0);
}

int main(void)
{
    prepare();
    heads(N);
    nests(N);
    return exits(N);
}
