if(NOT TARGET cuda_headers)
  return()
endif()
add_backend()
target_link_libraries(probe cuda_headers)
target_compile_definitions(probe PRIVATE BUILD_CUDA_ROOT="${CUPTI_ROOT}")

# In the compiler's order, since NVTX's folder may hold another CUDA.
set(cuda_folders ${NVTX_INCLUDE_DIR} ${CUDA_INCLUDE_DIR} ${CUPTI_INCLUDE_DIR})
list(FILTER cuda_folders EXCLUDE REGEX NOTFOUND)
generate_interface(cuda_driver cuda ${cuda_folders})
generate_interface(cuda_runtime cuda ${cuda_folders})
if(cuda_driver_generated AND cuda_runtime_generated)
  target_compile_definitions(probe PRIVATE HAS_CUDA_CALLS)
else()
  message(STATUS "--api will not record CUDA's calls: that takes Python 3")
endif()

file(GLOB dither_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/dither/*.c)
add_probe(ergtrace-dither ${dither_sources})
target_link_libraries(ergtrace-dither cuda_headers)
# Its dlsym must end in a tail call, whatever the build type.
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/dither/interpose.c PROPERTIES COMPILE_OPTIONS -O2)
