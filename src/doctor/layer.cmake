add_layer(doctor sensor record)
# It looks for CUPTI exactly as the probe does.
target_sources(doctor PRIVATE ${PROJECT_SOURCE_DIR}/src/probe/backends/cuda/cupti_search.c)
target_compile_definitions(doctor PRIVATE BUILD_CUDA_ROOT="${CUPTI_ROOT}"
                                          UNWINDER_FILE_NAME="${unwind_FILE_NAME}")
