/* ergtrace declares what it uses of Level Zero and PAPI itself. This holds that against the real
 * headers. */
#include <level_zero/zes_api.h>
#include <papi.h>

#include "sensor/backends/intel/level_zero_abi.h"
#include "sensor/backends/papi/papi_abi.h"
#include "unit/abi.h"

TEST(level_zero_constants)
{
    assert_int_equal(L0_SUCCESS, ZE_RESULT_SUCCESS);
    assert_int_equal(L0_ERROR_INSUFFICIENT_PERMISSIONS, ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS);
    assert_int_equal(L0_INIT_GPU_ONLY, ZE_INIT_FLAG_GPU_ONLY);
    assert_int_equal(L0_FLAG_INTEGRATED, ZE_DEVICE_PROPERTY_FLAG_INTEGRATED);
    assert_int_equal(L0_TYPE_CORE_DEVICE, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    assert_int_equal(L0_TYPE_DEVICE, ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    assert_int_equal(L0_TYPE_PCI, ZES_STRUCTURE_TYPE_PCI_PROPERTIES);
    assert_int_equal(L0_TYPE_POWER, ZES_STRUCTURE_TYPE_POWER_PROPERTIES);
    assert_int_equal(L0_TYPE_TEMPERATURE, ZES_STRUCTURE_TYPE_TEMP_PROPERTIES);
    assert_int_equal(L0_TEMPERATURE_GPU, ZES_TEMP_SENSORS_GPU);
    assert_int_equal(L0_TEMPERATURE_MEMORY, ZES_TEMP_SENSORS_MEMORY);
}

TEST(level_zero_layouts)
{
    assert_same_member(l0_device, core_head.type, zes_device_properties_t, core.stype);
    assert_same_member(l0_device, flags, zes_device_properties_t, core.flags);
    assert_same_member(l0_device, name, zes_device_properties_t, core.name);
    assert_same_member(l0_device, driver, zes_device_properties_t, driverVersion);
    assert_same_member(l0_pci, domain, zes_pci_properties_t, address.domain);
    assert_same_member(l0_pci, function, zes_pci_properties_t, address.function);
    assert_same_member(l0_power, on_subdevice, zes_power_properties_t, onSubdevice);
    assert_same_member(l0_power, subdevice, zes_power_properties_t, subdeviceId);
    assert_same_member(l0_energy, microjoules, zes_power_energy_counter_t, energy);
    assert_same_member(l0_temperature, location, zes_temp_properties_t, type);
}

TEST(papi)
{
    assert_int_equal(PA_OK, PAPI_OK);
    assert_int_equal(PA_NO_SET, PAPI_NULL);
    assert_int_equal(PA_LIB_VERSION, PAPI_LIB_VERSION);
    assert_int_equal(PA_DATATYPE_FP64, PAPI_DATATYPE_FP64);
    assert_int_equal(PAPI_VERSION & PA_VERSION_MASK, PAPI_VER_CURRENT);
    assert_int_equal(offsetof(struct pa_event, component),
                     offsetof(PAPI_event_info_t, component_index));
    assert_int_equal(offsetof(struct pa_event, units), offsetof(PAPI_event_info_t, units));
    assert_int_equal(offsetof(struct pa_event, data_type), offsetof(PAPI_event_info_t, data_type));
    assert_true(sizeof(struct pa_event) > 2 * sizeof(PAPI_event_info_t));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(level_zero_constants),
                                       cmocka_unit_test(level_zero_layouts),
                                       cmocka_unit_test(papi)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
