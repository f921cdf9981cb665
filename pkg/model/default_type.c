#include "pkg/model/default_type.h"

size_t default_type_of(const struct profile *profile) {
    size_t count = profile->types.len;
    for (size_t i = 0; profile->default_type && i < count; i++)
        if (str_equal(profile_str(profile, profile->types.at[i].type),
                      profile_str(profile, profile->default_type)))
            return i;
    for (size_t i = count; i--;)
        for (size_t sample = 0; sample < profile->samples.len; sample++)
            if (profile->values.at[sample * count + i])
                return i;
    return count - 1;
}
