# shellcheck shell=bash
# The vendors' headers are only for the tests: ergtrace opens their libraries at run time.
case $1 in
test)
    need_header rocm_smi/rocm_smi.h librocm-smi-dev
    need_header level_zero/zes_api.h libze-dev
    need_header sde_lib.h libpapi-dev
    # Unpacked, since installing the package would start a Prometheus server.
    if ! has promtool && [[ ! -x .deps/usr/bin/promtool ]] && has apt-get; then
        download unpack_program promtool prometheus
    fi
    ;;
esac
