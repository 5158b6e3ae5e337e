# shellcheck shell=bash
# Read by setup.sh, with the purpose as its argument. The page and the other viewers' formats need
# nothing to build. Their tests need a browser and those viewers' own readers.
case $1 in
test)
    if may_install; then
        need_program chromium-headless-shell chromium-headless-shell
    fi
    need_program go golang-go
    need_program nytprofhtml libdevel-nytprof-perl # it ships flamegraph.pl
    need_module playwright 'playwright>=1.45'
    need_module perfetto.protos 'perfetto>=0.14'
    ;;
lint)
    # Debian 12's eslint cannot parse today's JavaScript.
    if [[ ! -x .deps/web/bin/eslint ]]; then
        has micromamba || { say "the JavaScript linters need micromamba; install it"; exit 1; }
        download install_conda_packages web eslint=10 typescript=5.9 prettier=3.8
    fi
    ;;
esac
