// Switching between stacks.
#pragma once
#include <cstddef>

#if defined(__x86_64__) && defined(__ELF__) && !defined(PORTABLE_FIBERS)

// swapcontext would make a system call per switch, to save the signal mask.
extern "C" __attribute__((visibility("hidden"))) void swap_stacks(void*** save, void** resume);
asm(R"(
    .pushsection .text
    .p2align 4
swap_stacks:
    pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15
    movq %rsp, (%rdi)
    movq %rsi, %rsp
    popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp
    ret
    .popsection
)");

namespace executor {

struct Context {
    void** top;

    void prepare(char* stack, size_t n_bytes, void (*entry)()) {
        constexpr int SAVED_REGISTERS = 6;
        top = reinterpret_cast<void**>(stack + n_bytes);
        *--top = nullptr;  // the entry's return address, which also aligns its frame
        *--top = reinterpret_cast<void*>(entry);
        for (int i = 0; i < SAVED_REGISTERS; ++i) *--top = nullptr;
    }
    void switch_to(Context& next) { swap_stacks(&top, next.top); }
};

}  // namespace executor

#else
#include <ucontext.h>

namespace executor {

struct Context {
    ucontext_t state;

    void prepare(char* stack, size_t n_bytes, void (*entry)()) {
        getcontext(&state);
        state.uc_stack.ss_sp = stack;
        state.uc_stack.ss_size = n_bytes;
        state.uc_link = nullptr;
        makecontext(&state, entry, 0);
    }
    void switch_to(Context& next) { swapcontext(&state, &next.state); }
};

}  // namespace executor

#endif
