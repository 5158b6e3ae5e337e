#include "sensor/common/pci_gpu.h"

#include <unistd.h>

#include "sensor/common/cpu_domain.h"
#include "sensor/common/sysfs.h"

/* amdgpu shows the north bridge's voltage only on an APU. */
static bool is_apu(const char *pci)
{
    string_vec chips = sysfs_list(sysfs_path("bus/pci/devices/%s/hwmon", pci), "hwmon");
    bool apu = false;
    VEC_EACH (chip, &chips)
        apu |= text_equal(
            sysfs_line(sysfs_path("bus/pci/devices/%s/hwmon/%s/in1_label", pci, *chip)).text,
            "vddnb");
    string_vec_free(&chips);
    return apu;
}

struct sensor_info gpu_at(const char *pci)
{
    struct sensor_info info = {.scope = SCOPE_BOARD};
    SET_TEXT(info.pci, "%s", pci);
    SET_TEXT(info.id, "%s", pci);
    if (is_apu(pci))
        SET_TEXT(info.parent, "%s", cpu_domain(SCOPE_PACKAGE, 0, UNDIVIDED).id);
    return info;
}

struct sensor_info gpu_at_bdf(uint64_t bdf)
{
    char pci[32];
    SET_TEXT(pci, "%04x:%02x:%02x.0", (unsigned)(bdf >> 32), (unsigned)(bdf >> 8 & 0xff),
             (unsigned)(bdf >> 3 & 0x1f));
    return gpu_at(pci);
}

bool kernel_has_module(const char *name)
{
    return access(sysfs_path("module/%s", name).text, F_OK) == 0;
}
