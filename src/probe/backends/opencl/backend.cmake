foreach(header cl_layer.h opencl.h)
  find_path(OPENCL_INCLUDE_DIR CL/${header} PATHS ${sdk_roots} PATH_SUFFIXES include)
endforeach()
add_wrapped_backend(opencl OpenCL opencl-c-headers ${OPENCL_INCLUDE_DIR}
                    ${WRAPPERS_DIR}/opencl_shim.c)
