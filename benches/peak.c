/* Prints how many single-precision multiply-adds one core does in a second, with nothing else to do. */
#include <stdio.h>
#include <time.h>

#ifdef __AVX512F__
enum { LANES = 16 };
#elif defined __AVX__
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif

/* Enough independent sums to hide the latency, and few enough to stay in registers. */
enum { SUMS = 12, ROUNDS = 2000000, TRIES = 200 };

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

static volatile float unknown = 0.5f;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(void) {
    double best = 0;
    for (int try = 0; try < TRIES; try++) {
        vector half = (vector){0} + unknown, sums[SUMS];
        for (int i = 0; i < SUMS; i++) sums[i] = half + unknown;
        double start = now();
        for (int round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 12
            for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * half + half;
        }
        double rate = (double)ROUNDS * SUMS * LANES / (now() - start);
        for (int i = 0; i < SUMS; i++)
            for (int lane = 0; lane < LANES; lane++) unknown = 0.5f * sums[i][lane];
        best = rate > best ? rate : best;
    }
    printf("%g\n", best);
}
