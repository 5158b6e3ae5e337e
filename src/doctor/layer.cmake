add_layer(doctor sensor)
# It looks for CUPTI exactly as the probe does.
target_sources(doctor PRIVATE ${PROJECT_SOURCE_DIR}/src/probe/backends/cuda/cupti_search.c)
target_compile_definitions(doctor PRIVATE BUILD_CUDA_ROOT="${CUPTI_ROOT}")
target_compile_definitions(doctor INTERFACE PROBE_HAS_CUDA=$<TARGET_EXISTS:cuda_headers>
                                            PROBE_HAS_NVTX=$<BOOL:${NVTX_INCLUDE_DIR}>
                                            UNWINDER_FILE_NAME="${unwind_FILE_NAME}")
