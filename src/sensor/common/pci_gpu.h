/* What the kernel knows of AMD's and Intel's GPUs, whichever back end reads them. */
#pragma once

#include "sensor/sensor.h"

/* A GPU known by its PCI address, without a label yet. An APU lies within its package. */
struct sensor_info gpu_at(const char *pci);
/* The same, from AMD's packed address, less the partition's number. */
struct sensor_info gpu_at_bdf(uint64_t bdf);
bool kernel_has_module(const char *name);
