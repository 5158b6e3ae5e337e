/* The part of PAPI's ABI that ergtrace uses, so that building needs no header.
 * tests/unit/test_sensor_abi.c checks it against the real papi.h. */
#pragma once

enum {
    PA_OK = 0,
    PA_NO_SET = -1,
    PA_LIB_VERSION = 21,
    PA_DATATYPE_FP64 = 2,
};

#define PA_VERSION_MASK 0xffff0000U

struct pa_event {
    unsigned code;
    char symbol[1024], short_description[64], long_description[1024];
    int component;
    char units[64];
    int location, data_type;
    char rest[16384]; /* far more than PAPI writes */
};
