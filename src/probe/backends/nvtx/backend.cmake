if(NVTX_INCLUDE_DIR)
  include_directories(SYSTEM ${NVTX_INCLUDE_DIR})
  add_backend()
endif()
