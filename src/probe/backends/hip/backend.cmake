find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h PATHS ${sdk_roots} PATH_SUFFIXES include)
add_wrapped_backend(hip HIP "ROCm or libamdhip64-dev" ${HIP_INCLUDE_DIR} ${WRAPPERS_DIR}/hip_shim.c)
