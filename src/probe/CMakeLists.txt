# Probes live in the user's program: they link libc alone, and export only their entry points.
function(add_probe name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} $<TARGET_NAME_IF_EXISTS:cuda_headers> xxhash Threads::Threads
                        ${CMAKE_DL_LIBS} rt)
  target_link_options(${name} PRIVATE -Wl,-z,defs -Wl,-z,nodelete -Wl,--as-needed)
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden)
  install(TARGETS ${name} DESTINATION lib/ergtrace)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.c api/*.c backends/kokkos/*.c device/*.c stack/*.c support/*.c)
if(TARGET cuda_headers)
  file(GLOB cuda_sources CONFIGURE_DEPENDS backends/cuda/*.c)
  list(FILTER sources EXCLUDE REGEX without_cuda)
  list(APPEND sources ${cuda_sources})

  file(GLOB dither_sources CONFIGURE_DEPENDS backends/cuda/dither/*.c)
  add_probe(ergtrace-dither ${dither_sources})
  # Its dlsym must end in a tail call, whatever the build type.
  set_source_files_properties(backends/cuda/dither/interpose.c PROPERTIES COMPILE_OPTIONS -O2)
endif()
if(NVTX_INCLUDE_DIR)
  list(APPEND sources backends/nvtx/nvtx.c)
  include_directories(SYSTEM ${NVTX_INCLUDE_DIR})
endif()
add_probe(probe ${sources} ../trace/ipc/ring.c ../base/hash.c)
target_compile_definitions(probe PRIVATE BUILD_CUDA_ROOT="${CUPTI_ROOT}"
                           UNWINDER_FILE_NAME="${unwind_FILE_NAME}")
set_target_properties(probe PROPERTIES OUTPUT_NAME ergtrace)
# A mark passes through several files, and has tens of nanoseconds to do it in.
include(CheckIPOSupported)
check_ipo_supported(RESULT can_inline_across_files)
if(can_inline_across_files)
  # Not CMake's own property, whose flags for GCC clang-tidy does not know.
  target_compile_options(probe PRIVATE -flto)
  target_link_options(probe PRIVATE -flto $<$<C_COMPILER_ID:GNU>:-flto-partition=one>)
endif()

include(wrappers.cmake)

add_probe(ergtrace-sampling preload/cpu_sampling.c)

file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ${PROJECT_SOURCE_DIR}/python/*.py ${PROJECT_SOURCE_DIR}/python/py*.t*)
foreach(file ${python_files})
  configure_file(${PROJECT_SOURCE_DIR}/${file} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${file} COPYONLY)
  get_filename_component(folder ${file} DIRECTORY)
  install(FILES ${PROJECT_SOURCE_DIR}/${file} DESTINATION lib/ergtrace/${folder})
endforeach()
install(FILES ${PROJECT_SOURCE_DIR}/include/ergtrace.h DESTINATION include)
