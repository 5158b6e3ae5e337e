/* The part of Level Zero Sysman's ABI that ergtrace uses, so that building needs no header.
 * tests/unit/test_sensor_abi.c checks it against the real zes_api.h. */
#pragma once

#include <stdint.h>

enum {
    L0_SUCCESS = 0,
    L0_ERROR_INSUFFICIENT_PERMISSIONS = 0x70010000,
    L0_INIT_GPU_ONLY = 1,
    L0_FLAG_INTEGRATED = 1,

    L0_TYPE_CORE_DEVICE = 3,
    L0_TYPE_DEVICE = 1,
    L0_TYPE_PCI = 2,
    L0_TYPE_POWER = 0xd,
    L0_TYPE_TEMPERATURE = 0x14,

    L0_TEMPERATURE_GPU = 1,
    L0_TEMPERATURE_MEMORY = 2,
};

struct l0_head {
    int type;
    void *next;
};

struct l0_device {
    struct l0_head head, core_head;
    uint32_t kind, vendor, device, flags;
    uint8_t unused[64];
    uint8_t uuid[16];
    char name[256];
    uint32_t subdevices;
    char serial[64], board[64], brand[64], model[64], vendor_name[64], driver[64];
};

struct l0_pci {
    struct l0_head head;
    uint32_t domain, bus, device, function;
    uint8_t unused[24];
};

struct l0_power {
    struct l0_head head;
    uint8_t on_subdevice;
    uint32_t subdevice;
    uint8_t can_control, has_threshold;
    int32_t default_limit_mw, min_limit_mw, max_limit_mw;
};

struct l0_energy {
    uint64_t microjoules, stamp_us;
};

struct l0_temperature {
    struct l0_head head;
    int location;
    uint8_t on_subdevice;
    uint8_t unused[27];
};
