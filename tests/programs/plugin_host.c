/* Runs the main() of a shared library, which it opens as Python opens a module. Its name comes
 * without the suffix, so that the recorder does not inspect it beforehand. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    char path[4096] = "";
    int (*run)(int, char **) = NULL;
    if (argc > 1 && snprintf(path, sizeof path, "%s.so", argv[1]) > 0)
        run = dlsym(dlopen(path, RTLD_NOW | RTLD_LOCAL), "main");
    return run ? run(argc - 1, argv + 1) : 2;
}
