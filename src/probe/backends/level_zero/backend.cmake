find_path(LEVEL_ZERO_INCLUDE_DIR level_zero/layers/zel_tracing_register_cb.h PATHS ${sdk_roots}
          PATH_SUFFIXES include)
add_wrapped_backend(level_zero "Level Zero" libze-dev ${LEVEL_ZERO_INCLUDE_DIR}
                    ${CMAKE_CURRENT_LIST_DIR}/preload/init.c)
