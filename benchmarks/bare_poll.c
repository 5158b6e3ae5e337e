/* The baseline for monitor_pace.py. With `poll`, it reads the first GPU's power and temperature at
 * 100 Hz and discards them. With `sleep`, it only wakes at that rate.
 *
 *     bare_poll poll|sleep SECONDS
 */
#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "sensor/backends/nvidia/nvml_api.h"

#define PERIOD_NS (10 * NS_PER_MS)

int main(int argc, char **argv)
{
    struct error error = {"usage: bare_poll poll|sleep SECONDS, with an NVIDIA GPU"};
    bool polls = argc == 3 && text_equal(argv[1], "poll");
    nv_device device = NULL;
    if (argc != 3 || (polls && !(nvml_start(&error) && CALL(handle, 0, &device)))) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    int64_t began_ns = clock_now_ns(), until_ns = began_ns + s_to_ns(strtod(argv[2], NULL));
    for (int64_t t_ns = began_ns; t_ns < until_ns; t_ns += PERIOD_NS) {
        struct timespec deadline = ns_to_timespec(t_ns);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
        struct nv_field fields[] = {{NV_FIELD_POWER_INSTANT}, {NV_FIELD_POWER_AVERAGE}};
        struct nv_temperature temperature = {NV_TEMPERATURE_VERSION, NV_TEMPERATURE_GPU};
        if (polls && !(CALL(fields, device, COUNT_OF(fields), fields) &&
                       CALL(temperature, device, &temperature))) {
            fputs("NVML refused a call\n", stderr);
            return 1;
        }
    }
    return 0;
}
