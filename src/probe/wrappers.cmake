# The interfaces whose calls are traced. Each is generated from the vendor's installed headers, and
# left out without them. That happens now, so that headers which cannot be read stop no build.

set(WRAPPERS_DIR ${PROJECT_BINARY_DIR}/generated/wrappers)
file(GLOB generator_files ${PROJECT_SOURCE_DIR}/scripts/wrappers/*.py)
find_program(PYTHON python3)
set(sdk_roots ENV ROCM_PATH /opt/rocm ENV CMPLR_ROOT ${CUDA_ROOT})
foreach(header cl_layer.h opencl.h)
  find_path(OPENCL_INCLUDE_DIR CL/${header} PATHS ${sdk_roots} PATH_SUFFIXES include)
endforeach()
find_path(LEVEL_ZERO_INCLUDE_DIR level_zero/layers/zel_tracing_register_cb.h PATHS ${sdk_roots}
          PATH_SUFFIXES include)
find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h PATHS ${sdk_roots} PATH_SUFFIXES include)
file(GLOB clang_folders /usr/lib/llvm-*/lib/clang/* ${DEPS_DIR}/usr/lib/llvm-*/lib/clang/*)
find_file(OMPT_HEADER omp-tools.h PATHS ${clang_folders} ${sdk_roots} ${CUPTI_INCLUDE_DIR}
          PATH_SUFFIXES include Openmp)

add_library(wrappers OBJECT)
target_compile_options(wrappers PRIVATE -O1 -Wno-unused-parameter)
set_target_properties(wrappers PROPERTIES C_VISIBILITY_PRESET hidden)
target_sources(wrappers PRIVATE ${WRAPPERS_DIR}/built.c)
file(CONFIGURE OUTPUT ${WRAPPERS_DIR}/built.c CONTENT "#include <stddef.h>\n")
target_link_libraries(probe wrappers)
# Hosts that guard against Spectre predict no indirect jump.
set_source_files_properties(api/argument_format.c PROPERTIES COMPILE_OPTIONS -fno-jump-tables)

# Sets PROBE_HAS_<NAME>. It runs again only when the generator or a header has changed.
function(generate_interface name folder)
  string(TOUPPER ${name} upper)
  set(PROBE_HAS_${upper} 0 PARENT_SCOPE)
  if(NOT PYTHON OR "${ARGN}" MATCHES NOTFOUND)
    return()
  endif()
  set(stamp ${WRAPPERS_DIR}/${name}.stamp)
  set(inputs "")
  if(EXISTS ${stamp} AND "${ARGN}" STREQUAL "${GENERATED_${upper}_FROM}")
    file(READ ${stamp} inputs)
  endif()
  foreach(input ${inputs})
    if(${input} IS_NEWER_THAN ${stamp})
      set(inputs "")
    endif()
  endforeach()
  if(NOT inputs)
    list(TRANSFORM ARGN PREPEND -I OUTPUT_VARIABLE includes)
    execute_process(
      COMMAND ${PYTHON} -B ${PROJECT_SOURCE_DIR}/scripts/wrappers/generate.py ${name}
              probe/backends/${folder}/vendor.h ${WRAPPERS_DIR} ${CMAKE_C_COMPILER} -D_GNU_SOURCE
              -I${PROJECT_SOURCE_DIR}/src ${includes}
      OUTPUT_VARIABLE inputs RESULT_VARIABLE failed)
    if(failed)
      return()
    endif()
    list(APPEND inputs ${generator_files})
    file(WRITE ${stamp} "${inputs}")
    set(GENERATED_${upper}_FROM "${ARGN}" CACHE INTERNAL "")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs})
  target_sources(wrappers PRIVATE ${WRAPPERS_DIR}/${name}.c)
  target_include_directories(wrappers SYSTEM PUBLIC ${ARGN})
  set(PROBE_HAS_${upper} 1 PARENT_SCOPE)
endfunction()

macro(add_interface name title package shim_source)
  string(TOUPPER ${name} upper)
  generate_interface(${name} ${name} ${${upper}_INCLUDE_DIR})
  if(PROBE_HAS_${upper})
    file(GLOB interface_sources CONFIGURE_DEPENDS backends/${name}/*.c)
    target_sources(probe PRIVATE ${interface_sources})
    string(REPLACE _ - shim ergtrace-${name})
    add_probe(${shim} preload/shim.c ${shim_source})
    target_include_directories(${shim} SYSTEM PRIVATE ${${upper}_INCLUDE_DIR})
    target_compile_options(${shim} PRIVATE -Wno-deprecated-declarations -Wno-missing-prototypes)
  else()
    message(STATUS "${title} will not be traced: that takes Python 3 and the headers of ${package}")
  endif()
endmacro()

add_interface(opencl OpenCL opencl-c-headers ${WRAPPERS_DIR}/opencl_shim.c)
add_interface(level_zero "Level Zero" libze-dev backends/level_zero/preload/init.c)
add_interface(hip HIP "ROCm or libamdhip64-dev" ${WRAPPERS_DIR}/hip_shim.c)

if(TARGET cuda_headers)
  # In the compiler's order, since NVTX's folder may hold another CUDA.
  set(cuda_folders ${NVTX_INCLUDE_DIR} ${CUDA_INCLUDE_DIR} ${CUPTI_INCLUDE_DIR})
  list(FILTER cuda_folders EXCLUDE REGEX NOTFOUND)
  generate_interface(cuda_driver cuda ${cuda_folders})
  generate_interface(cuda_runtime cuda ${cuda_folders})
  if(PROBE_HAS_CUDA_DRIVER AND PROBE_HAS_CUDA_RUNTIME)
    target_compile_definitions(probe PRIVATE HAS_CUDA_CALLS)
  else()
    message(STATUS "--api will not record CUDA's calls: that takes Python 3")
  endif()
endif()

set(PROBE_HAS_OPENMP 0)
if(OMPT_HEADER)
  # Alone, since the rest of its folder is another compiler's own headers.
  configure_file(${OMPT_HEADER} ${PROJECT_BINARY_DIR}/ompt/omp-tools.h COPYONLY)
  target_include_directories(probe SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/ompt)
  target_sources(probe PRIVATE backends/openmp/openmp.c)
  set(PROBE_HAS_OPENMP 1)
else()
  message(STATUS "OpenMP will not be traced: that takes omp-tools.h, of libomp-dev")
endif()

file(CONFIGURE OUTPUT ${WRAPPERS_DIR}/built.h CONTENT [[
#pragma once

#define PROBE_HAS_OPENCL @PROBE_HAS_OPENCL@
#define PROBE_HAS_LEVEL_ZERO @PROBE_HAS_LEVEL_ZERO@
#define PROBE_HAS_HIP @PROBE_HAS_HIP@
#define PROBE_HAS_OPENMP @PROBE_HAS_OPENMP@
]] @ONLY)
