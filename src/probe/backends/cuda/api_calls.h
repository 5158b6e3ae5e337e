/* The calls of CUDA's runtime and driver, for --api. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

void api_calls_open(void);
/* At a call's entry, and again at its exit. */
void api_calls_on_callback(bool of_driver, CUpti_CallbackId id, const CUpti_CallbackData *call,
                           bool starts_work);
/* The calls that are under way will get no callback at their exit. */
void api_calls_abandon(void);
