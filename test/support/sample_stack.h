/* Samples for a profile under test, with their stacks written as people read them. */
#ifndef TEST_SUPPORT_SAMPLE_STACK_H
#define TEST_SUPPORT_SAMPLE_STACK_H
#include "pkg/model/profile.h"

/* `locations` are root first, and the profile has one sample type. */
void add_sample(struct profile *profile, const uint32_t *locations, size_t depth, int64_t value);
#endif
