# shellcheck shell=bash
# For import, and for the databases. Read by setup.sh, with the purpose as its argument.
case $1 in
build)
    need_header yajl/yajl_parse.h libyajl-dev
    need_header sqlite3.h libsqlite3-dev
    ;;
test)
    # Installing the package would start a server, so other users unpack it. Root installs it: its
    # tests run the server as the user nobody, who may not be able to reach .deps/.
    if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
        if ((EUID == 0)) || ! has apt-get; then
            need_program initdb postgresql
        elif ! has initdb && [[ ! -d .deps/usr/lib/postgresql ]]; then
            say "unpacking into .deps/: postgresql"
            unpack_debian_packages postgresql >/dev/null
        fi
    fi
    [[ -e /usr/share/zoneinfo/Asia/Kolkata ]] || packages+=(tzdata)
    need_module yaml pyyaml
    ;;
esac
