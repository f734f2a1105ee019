/* With a profile, gcc makes an inner loop of the iterations that find no new record. */
#include <math.h>
#include <stdio.h>

char marks[20000];

int main(void)
{
    int record = 1 << 30;
    for (int i = 0; i < 20000; i++) { // is: serial record
        double x = i * 1e-3;
        for (int k = 0; k < 8; k++)
            x = cos(x * 2.7 + k);
        int score = (int)(x * 1000);
        if (score < record)
            record = score, marks[i] = 1;
    }
    printf("%d\n", record);
}
