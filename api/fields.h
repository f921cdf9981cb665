/* The numbers of the fields that are written or read as bytes, without the generated code. */
#ifndef API_FIELDS_H
#define API_FIELDS_H

enum {
    RESPONSE_PPROF = 5, /* SelectMergeStacktracesResponse.pprof */
    PPROF_PROFILE = 1,  /* PprofProfile.profile */
};
#endif
