/* The greatest common divisor. That of n and 0 is n. */
#ifndef BASE_GCD_H
#define BASE_GCD_H
#include <stdint.h>

static inline uint64_t gcd(uint64_t a, uint64_t b) {
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}
#endif
