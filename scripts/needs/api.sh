# shellcheck shell=bash
# The headers are optional: the build leaves out an interface that has none.
case $1 in
build)
    if has apt-get; then
        need_header CL/cl_layer.h opencl-c-headers
        need_header level_zero/ze_api.h libze-dev
    fi
    ;;
test)
    need_library libOpenCL.so ocl-icd-opencl-dev
    need_library libamdhip64.so libamdhip64-dev
    compgen -G '/usr/lib/llvm-*/lib/libomp.so' >/dev/null || need_library libomp.so.5 libomp-dev
    if may_install; then
        need_library libpocl.so.2 pocl-opencl-icd
        need_program clpeak clpeak
        need_program clblast_test_xaxpy clblast-tests
        need_program babeltrace2 babeltrace2
    fi
    ;;
esac
