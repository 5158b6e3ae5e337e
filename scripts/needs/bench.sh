# shellcheck shell=bash
# For the tests of `bench models`. PyPI's PyTorch brings gigabytes of CUDA's libraries with it.
case $1 in
test)
    if [[ ! -x .deps/torch/bin/python ]] && ! has_module torch; then
        has micromamba || { say "the tests need PyTorch, or micromamba to fetch it; install one"; exit 1; }
        download install_conda_packages torch 'pytorch=2.10=cpu_generic*' python=3.12
    fi
    ;;
esac
