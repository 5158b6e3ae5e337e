// A real Kokkos program, for any back end of Kokkos 3 or 4.
//   kokkos              one of each event that Kokkos reports to a tool
//   kokkos PARTS TURNS  the regions "compute" and "memory", as far as PARTS names them, unfenced
#include <Kokkos_Core.hpp>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "ergtrace.h"

namespace profiling = Kokkos::Profiling;
using Vector = Kokkos::View<double *>;

struct Unlabelled {
    KOKKOS_INLINE_FUNCTION void operator()(int) const
    {
    }
};

void everything()
{
    const int size = 1 << 16;
    Vector x("x", size), y("y", size);
    double sum = 0;
    uint32_t section;
    profiling::createProfileSection("checks", &section);
    profiling::pushRegion("solve");
    for (int step = 0; step < 10; step++) {
        ergtrace::region stepping("step");
        for (int i = 0; i < 3; i++)
            Kokkos::parallel_for(
                "axpy", size, KOKKOS_LAMBDA(int j) { x(j) += 0.5 * y(j) + 1; });
        profiling::startSection(section);
        Kokkos::parallel_reduce(
            "dot", size, KOKKOS_LAMBDA(int j, double &part) { part += x(j); }, sum);
        profiling::stopSection(section);
        stepping.work(size, "cells");
    }
    Kokkos::parallel_scan(
        "prefix", size, KOKKOS_LAMBDA(int j, double &part, bool last) {
            part += x(j);
            y(j) = last ? part : y(j);
        });
    profiling::popRegion();
    profiling::destroyProfileSection(section);
    Kokkos::deep_copy(x, y);
    Kokkos::parallel_for(size, Unlabelled());
    Kokkos::fence();
    std::printf("%.0f\n", sum);
    // The loops take milliseconds, and an energy counter needs longer to advance.
    std::this_thread::sleep_for(std::chrono::milliseconds(400));
}

void compute_and_memory(const char *parts, long turns)
{
    const bool on_host =
        Kokkos::SpaceAccessibility<Kokkos::HostSpace, Vector::memory_space>::accessible;
    const int size = on_host ? 1 << 16 : 1 << 24, launches = 20;
    Vector a("a", size), b("b", size), c("c", size);
    Kokkos::parallel_for(
        "fill", size, KOKKOS_LAMBDA(int i) { b(i) = c(i) = 1.0 / (1 + i); });
    for (long turn = 0; turn < turns; turn++) {
        profiling::pushRegion("compute");
        for (int n = 0; n < launches && std::strstr(parts, "compute"); n++)
            Kokkos::parallel_for(
                "polynomial", size / 64, KOKKOS_LAMBDA(int i) {
                    float value = float(b(i));
                    for (int k = 0; k < (on_host ? 100 : 16000); k++)
                        value = value * 0.999F + 0.25F;
                    a(i) = value;
                });
        profiling::popRegion();
        profiling::pushRegion("memory");
        for (int n = 0; n < launches && std::strstr(parts, "memory"); n++)
            Kokkos::parallel_for(
                "triad", size, KOKKOS_LAMBDA(int i) { a(i) = b(i) + 3 * c(i); });
        profiling::popRegion();
    }
    Kokkos::fence();
} // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it cannot follow a view's count of references

int main(int argc, char **argv)
{
    Kokkos::ScopeGuard kokkos(argc, argv);
    if (argc == 3)
        compute_and_memory(argv[1], std::strtol(argv[2], nullptr, 10));
    else
        everything();
}
