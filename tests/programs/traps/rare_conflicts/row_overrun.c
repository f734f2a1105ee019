// The last column's right neighbour is the first cell of the next row, beyond the declared row.
#include <math.h>
#include <stdio.h>
enum { ROWS = 400, COLUMNS = 500 };
static double tape[ROWS + 1][COLUMNS];
__attribute__((noinline)) static void advance(int width)
{
    for (int r = 0; r < ROWS; r++)
        for (int c = 0; c < width; c++)
            tape[r][c] = sin(tape[r][c] + 2 * tape[r][c + 1] + 1);
}
int main(int argc, char **argv)
{
    for (int r = 0; r <= ROWS; r++)
        tape[r][0] = r;
    double sum = 0;
    for (int step = 0; step < 80; step++) {
        advance(COLUMNS - 1 + argc);
        sum += tape[ROWS / 2 - 1][COLUMNS - 1];
    }
    printf("%.6f\n", sum);
}
