#include "sensor/backends/nvidia/nvml_usage.h"

#include <math.h>

#include "sensor/backends/nvidia/nvml_api.h"

#define MAX_PROCESSES 1024 /* with more, a query fails, and the energy is unassigned */

static struct process_use *use_of(struct gpu_usage *usage, unsigned pid)
{
    VEC_EACH (use, &usage->processes)
        if (use->pid == (pid_t)pid)
            return use;
    VEC_PUSH(&usage->processes, (struct process_use){(pid_t)pid});
    return VEC_LAST(&usage->processes);
}

static bool add_list(int (*list)(nv_device, unsigned *, struct nv_process *), nv_device device,
                     struct gpu_usage *usage)
{
    struct nv_process processes[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    if (!list || list(device, &count, processes) != NV_SUCCESS)
        return false;
    for (unsigned i = 0; i < MIN(count, MAX_PROCESSES); i++)
        use_of(usage, processes[i].pid)->listed = true;
    return true;
}

/* The driver gives one sample for each process that was active: its mean since the given time. The
 * sample's own stamp is of the process's last activity, so it cannot serve as the next such time.
 */
static bool add_samples(nv_device device, int64_t since_ns, struct gpu_usage *usage)
{
    /* Some drivers count entries that they did not write (Syllo/nvtop#110). */
    struct nv_process_sample samples[MAX_PROCESSES] = {0};
    unsigned count = MAX_PROCESSES;
    uint64_t since_us = (uint64_t)((since_ns + clock_wall_offset_ns()) / NS_PER_US);
    int status = nvml.process_samples ? nvml.process_samples(device, samples, &count, since_us)
                                      : NV_ERROR_NOT_SUPPORTED;
    for (unsigned i = 0; status == NV_SUCCESS && i < MIN(count, MAX_PROCESSES); i++) {
        const struct nv_process_sample *sample = &samples[i];
        unsigned percent =
            MAX(sample->sm_percent, MAX(sample->encoder_percent, sample->decoder_percent));
        if (sample->pid && percent && percent <= 100)
            use_of(usage, sample->pid)->utilization = percent / 100.0;
    }
    /* Each of the driver's own samples goes to one process, so the sum should be at most 1. */
    double sum = 0;
    VEC_EACH (use, &usage->processes)
        sum += use->utilization;
    VEC_EACH (use, &usage->processes)
        use->utilization /= fmax(sum, 1);
    return status == NV_SUCCESS || status == NV_ERROR_NOT_FOUND;
}

void nvml_read_usage(nv_device device, int64_t since_ns, struct gpu_usage *usage)
{
    usage->t_ns = clock_now_ns();
    /* The clients of MPS run at the same time, in the server's context, so samples of who runs do
     * not tell them apart. */
    add_list(nvml.mps_processes, device, usage);
    usage->has_utilization =
        !usage->processes.count &&
        add_samples(device, since_ns ? since_ns : usage->t_ns - NS_PER_S, usage);
    usage->has_list = add_list(nvml.processes, device, usage);
    add_list(nvml.graphics_processes, device, usage);
    struct nv_utilization rates;
    usage->utilization = CALL(utilization, device, &rates) ? rates.gpu_percent / 100.0 : NAN;
}
