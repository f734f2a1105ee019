/* gcc leaves the exit test off the paths that cannot end the loop, and may copy the header there.
 */
enum { N = 5000 };
float level[N], near[N], far[N];

void split_in_two(void)
{
    for (int i = 0; i < N; i++) { // is: doall
        if (i < N / 2)
            level[i] += near[i] * 5;
        else
            level[i] += far[i] * 5;
    }
}

void split_with_recurrence(void)
{
    float last = 0;
    for (int i = 0; i < N; i++) { // is: serial last
        if (i < N / 2)
            last = last * near[i] + 1;
        else
            last = last * far[i] + 2;
        level[i] = last;
    }
}

void untested_path(void)
{
    for (int i = 0; i < N; i++) { // is: doall
        if (i > 100)
            level[i] += near[i] * 5;
        else
            level[i] -= far[i];
    }
}

void downwards(void)
{
    for (int i = N - 1; i >= 0; i--) { // is: doall
        if (i > 70)
            level[i] += near[i] * 5;
        else
            level[i] += far[i] * 5;
    }
}

void both_edges(void)
{
    for (int i = 0; i < N; i++) { // is: doall
        if (i == 0 || i == N - 1)
            level[i] = 0;
        else
            level[i] = near[i - 1] + near[i + 1];
    }
}

void wrapped_end(void)
{
    for (int i = 0; i < N; i++) { // is: doall
        if (i + 2 < N)
            level[i] += near[i + 2] * 5;
        else
            level[i] += near[i + 2 - N] * 5;
    }
}

void counter_that_restarts(void)
{
    int column = 0; // gcc 14 copies the iteration after a restart, so `i` no longer counts evenly
    for (int i = 0; i < N; i++) { // is: serial column*
        level[i] = near[column];
        if (++column == 70) {
            column = 0;
            far[i] = 1;
        }
    }
}

void exit_that_data_may_skip(void)
{
    for (int i = 0;; i++) { // is: serial exit
        level[i] = far[i] * 5;
        if (near[i] > 0 && i >= 100)
            break;
    }
}

int cost(int depth) __attribute__((const, weak));

void one_odd_index(int depth)
{
    for (int i = 0; i < N; i++) // is: unknown
        level[i] = (float)cost(i == 900 ? depth : 2);
}

int inner_while_stays_a_loop(void)
{
    int i = 0;
    for (int round = 0; round < N; round++) { // is: serial i
        while (near[i] < far[round])          // is: serial exit
            i++;
        level[round] = (float)i;
    }
    return i;
}

int sides[3];
float cube[40][40][40];

/* gcc adds an outer loop for an empty innermost one. The label fits only doall and unknown. */
void bounds_that_may_be_empty(void)
{
    for (int i = 1; i <= sides[0] - 2; i++) // is: *o*
        for (int j = 1; j <= sides[1] - 2; j++)
            for (int k = 1; k <= sides[2] - 2; k++)
                cube[i][j][k] *= 2;
}

int main(void)
{
    return 0;
}
