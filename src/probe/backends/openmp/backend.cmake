file(GLOB clang_folders /usr/lib/llvm-*/lib/clang/* ${DEPS_DIR}/usr/lib/llvm-*/lib/clang/*)
find_file(OMPT_HEADER omp-tools.h PATHS ${clang_folders} ${sdk_roots} ${CUPTI_INCLUDE_DIR}
          PATH_SUFFIXES include Openmp)
if(OMPT_HEADER)
  # A copy, since the rest of its folder is another compiler's own headers.
  configure_file(${OMPT_HEADER} ${PROJECT_BINARY_DIR}/ompt/omp-tools.h COPYONLY)
  add_backend(${PROJECT_BINARY_DIR}/ompt)
else()
  message(STATUS "OpenMP will not be traced: that takes omp-tools.h, of libomp-dev")
endif()
