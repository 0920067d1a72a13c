// What the parts of the stand-in share.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

#include "builtins.h"

// A "cubin" is this tag, a 64-bit length, and a shared object of that length.
constexpr char TAG[8] = {'S', 'T', 'A', 'N', 'D', '-', 'I', 'N'};

// A setting of `simulate`, or `otherwise` if it is not set.
inline std::string setting(const char* name, const char* otherwise) {
    const char* value = std::getenv(name);
    return value && *value ? value : otherwise;
}

// For what would be undefined on a card.
[[noreturn]] inline void misuse(const std::string& what) {
    std::fprintf(stderr, "stand-in driver: %s\n", what.c_str());
    std::abort();
}

void run_grid(const StandInKernel& kernel, const void* parameter, unsigned blocks, unsigned threads);
