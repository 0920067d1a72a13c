// Runs a grid. Blocks take turns; their threads are fibers, which yield at barriers, shuffles and votes.

#include <sys/mman.h>

#include <cstring>

#include "common.h"

extern "C" {
Dimensions threadIdx, blockIdx, blockDim;
// Saves this fiber's registers and its stack pointer, and continues with another stack.
void stand_in_switch(void** save, void* resume);
}

// `swapcontext` makes a system call, and is twenty times slower.
asm(R"(
    .text
    .globl stand_in_switch
    .hidden stand_in_switch
stand_in_switch:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
)");

namespace {

constexpr size_t STACK = 256 << 10;
constexpr unsigned MOST_THREADS = 1024;
// Other states are the line of the barrier at which a thread waits.
constexpr int DONE = -1, SHUFFLING = -2, VOTING = -3;

struct Thread {
    void* stack_pointer;
    int state;
    unsigned long long offered, settled;
};

Thread threads[MOST_THREADS];
bool has_any_offered;
void* scheduler;
const StandInKernel* running;
const void* running_parameter;

void yield(int state) {
    Thread& thread = threads[threadIdx.x];
    thread.state = state;
    stand_in_switch(&thread.stack_pointer, scheduler);
}

void start() {
    running->run(running_parameter);
    yield(DONE);
}

void* new_fiber(unsigned stack) {
    static char* const stacks = static_cast<char*>(
        mmap(nullptr, STACK * MOST_THREADS, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    if (stacks == MAP_FAILED) misuse("no memory for stacks");
    // Staggered, so that the stacks do not share their cache sets.
    void** top = reinterpret_cast<void**>(stacks + STACK * (stack + 1) - stack % 128 * 320);
    top[-1] = nullptr;
    top[-2] = reinterpret_cast<void*>(start);
    return top - 8;
}

// The order alternates from block to block, so that a missing barrier shows in one of them.
void run_block(unsigned count, bool is_reversed) {
    unsigned stacks = 0;
    for (bool is_first = true;; is_first = false) {
        for (unsigned n = 0; n < count; ++n) {
            threadIdx.x = is_reversed ? count - 1 - n : n;
            Thread& thread = threads[threadIdx.x];
            if (is_first) thread.stack_pointer = new_fiber(stacks);
            stand_in_switch(&scheduler, thread.stack_pointer);
            stacks += is_first && thread.state != DONE;
        }
        has_any_offered = false;
        for (unsigned n = 0; n < count; ++n) {
            if (threads[n].state != threads[0].state) misuse("a block's threads do not all reach a barrier, shuffle or vote");
            threads[n].settled = threads[n].offered;
            has_any_offered |= threads[n].offered != 0;
        }
        if (threads[0].state == DONE) return;
    }
}

}  // namespace

extern "C" void stand_in_barrier(int line) { yield(line); }

extern "C" unsigned long long stand_in_shuffle(unsigned long long value, int lane, int width) {
    if (blockDim.x % 32 != 0) misuse("a shuffle in a warp that is not full");
    threads[threadIdx.x].offered = value;
    yield(SHUFFLING);
    return threads[threadIdx.x / width * width + lane % width].settled;
}

// The whole block votes, since its threads take their turns together. That only adds idle rounds to a loop.
extern "C" bool stand_in_vote(unsigned lanes, bool holds) {
    const unsigned following = blockDim.x - threadIdx.x / 32 * 32;
    if (lanes != (following < 32 ? (1u << following) - 1 : ~0u)) misuse("a vote that does not name the lanes of its warp");
    threads[threadIdx.x].offered = holds;
    yield(VOTING);
    return has_any_offered;
}

void run_grid(const StandInKernel& kernel, const void* parameter, unsigned blocks, unsigned count) {
    static unsigned launches;
    const bool is_reversed = ++launches % 2 == 0;
    running = &kernel;
    running_parameter = parameter;
    blockDim = {count, 1, 1};
    for (unsigned n = 0; n < blocks; ++n) {
        blockIdx.x = is_reversed ? blocks - 1 - n : n;
        std::memset(kernel.shared_start, 0xff, kernel.shared_end - kernel.shared_start);
        run_block(count, is_reversed != (n % 2 == 1));
    }
}
