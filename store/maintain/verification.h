/* What to do about damage, and how much was found. */
#ifndef STORE_MAINTAIN_VERIFICATION_H
#define STORE_MAINTAIN_VERIFICATION_H
#include <stdbool.h>
#include <stddef.h>

#include "store/maintain/progress.h"

struct verification {
    bool drop_damaged; /* quarantine what is damaged, and keep what is sound of it */
    void (*found)(void *arg, const char *damage);
    void *arg;
    size_t blocks, logs, damaged; /* the result */
};
#endif
