// NVRTC's interface, which has g++ build the source into a shared object.
//
// If `SIMULATE_NVRTC` names the real library, the source must first compile with that too, for each
// of `SIMULATE_ARCHITECTURES`. Its reports are added to the file `SIMULATE_REPORT`.

#include <dlfcn.h>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "common.h"

namespace {

enum Code { SUCCESS, COMPILATION = 6 };

struct Program {
    std::string source, log, cubin;
};

std::string contents(const std::filesystem::path& path) {
    return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

template <class... Arguments> int call_real(const char* name, Arguments... arguments) {
    static void* const library = dlopen(setting("SIMULATE_NVRTC", "").c_str(), RTLD_NOW | RTLD_DEEPBIND);
    if (!library) misuse("`SIMULATE_NVRTC` does not load");
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

bool compiles_for(const std::string& architecture, Program& program, std::vector<const char*> options) {
    const std::string target = "--gpu-architecture=" + architecture;
    for (const char*& option : options) {
        if (std::strstr(option, "--gpu-architecture")) option = target.c_str();
    }
    options.insert(options.end(), {"--ptxas-options=-v", "--no-cache"});
    void* real;
    size_t len;
    call_real("nvrtcCreateProgram", &real, program.source.c_str(), "stencil.cu", 0, nullptr, nullptr);
    const int code = call_real("nvrtcCompileProgram", real, int(options.size()), options.data());
    call_real("nvrtcGetProgramLogSize", real, &len);
    program.log.resize(len);
    call_real("nvrtcGetProgramLog", real, program.log.data());
    call_real("nvrtcDestroyProgram", &real);
    std::ofstream(setting("SIMULATE_REPORT", "/dev/null"), std::ios::app) << program.log.c_str();
    return code == SUCCESS;
}

// A kernel's name is what comes before its parameter.
std::string exports(const std::string& source) {
    const std::string mark = "(const __grid_constant__ ";
    std::string text;
    for (size_t end = source.find(mark); end != source.npos; end = source.find(mark, end + 1)) {
        const size_t start = source.find_last_of(" \n", end) + 1;
        text += "STAND_IN_EXPORT(" + source.substr(start, end - start) + ")\n";
    }
    return text;
}

bool build(Program& program) {
    std::string name = std::filesystem::temp_directory_path() / "stand-in-XXXXXX";
    if (!mkdtemp(name.data())) misuse("cannot make a temporary folder");
    const std::filesystem::path folder = name;
    std::ofstream(folder / "module.cpp") << program.source << exports(program.source);
    std::string quoted;
    for (const char letter : name) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    // What is undefined in a kernel traps, such as an index beyond an array in shared memory.
    const std::string command = "cd '" + quoted + "' && g++ -std=c++17 -O1 -w -pipe -shared -fPIC -nostdlib"
        " -fvisibility=hidden -ffp-contract=off -fno-strict-aliasing -fno-exceptions"
        " -fsanitize=bounds,signed-integer-overflow,shift-exponent,integer-divide-by-zero,float-cast-overflow"
        " -fsanitize-undefined-trap-on-error -DSTAND_IN_MODULE -include \"$SIMULATE_SOURCES/builtins.h\""
        " module.cpp -o module.so -lm -lc 2> log";
    const bool is_built = std::system(command.c_str()) == 0;
    const std::string object = contents(folder / "module.so");
    const uint64_t len = object.size();
    program.log = contents(folder / "log");
    program.cubin = std::string(TAG, sizeof TAG) + std::string(reinterpret_cast<const char*>(&len), sizeof len) + object;
    std::filesystem::remove_all(folder);
    return is_built;
}

}  // namespace

extern "C" {

int nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0, SUCCESS; }
int nvrtcCreateProgram(Program** program, const char* source, const char*, int, void*, void*) { return *program = new Program{source, "", ""}, SUCCESS; }
int nvrtcDestroyProgram(Program** program) { return delete *program, SUCCESS; }
int nvrtcGetProgramLogSize(Program* program, size_t* len) { return *len = program->log.size() + 1, SUCCESS; }
int nvrtcGetProgramLog(Program* program, char* log) { return std::strcpy(log, program->log.c_str()), SUCCESS; }
int nvrtcGetCUBINSize(Program* program, size_t* len) { return *len = program->cubin.size(), SUCCESS; }
int nvrtcGetCUBIN(Program* program, char* cubin) { return program->cubin.copy(cubin, program->cubin.size()), SUCCESS; }

int nvrtcCompileProgram(Program* program, int count, const char** options) {
    std::istringstream architectures(setting("SIMULATE_ARCHITECTURES", "sm_80 sm_90"));
    for (std::string architecture; !setting("SIMULATE_NVRTC", "").empty() && architectures >> architecture;) {
        if (!compiles_for(architecture, *program, {options, options + count})) return COMPILATION;
    }
    return build(*program) ? SUCCESS : COMPILATION;
}
}
