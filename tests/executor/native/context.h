// Switching between stacks. `switch_to` returns what `result` holds when its caller resumes.
#pragma once
#include <cstddef>

#include "interface.h"

#if defined(__x86_64__) && defined(__ELF__) && !defined(PORTABLE_FIBERS)

// swapcontext would make a system call per switch, to save the signal mask. This ends with a
// jump because the next lane resumes at an earlier call site: `ret` would always mispredict.
extern "C" __attribute__((visibility("hidden"))) executor::Bits swap_stacks(
    const void*** save, const void** resume, const executor::Bits* result);
asm(R"(
    .pushsection .text
    .p2align 4
swap_stacks:
    pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15; pushq %rdx
    movq %rsp, (%rdi)
    movq %rsi, %rsp
    popq %rdx; popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp
    movq (%rdx), %rax
    popq %rcx
    jmp *%rcx
    .popsection
)");

namespace executor {

struct Context {
    const void** top;

    void prepare(char* stack, size_t n_bytes, void (*entry)()) {
        constexpr int SAVED_REGISTERS = 6;
        top = reinterpret_cast<const void**>(stack + n_bytes);
        *--top = nullptr;  // the entry's return address, which also aligns its frame
        *--top = reinterpret_cast<void*>(entry);
        for (int i = 0; i < SAVED_REGISTERS; ++i) *--top = nullptr;
        *--top = stack;  // any readable result
    }
    Bits switch_to(Context& next, const Bits* result) {
        return swap_stacks(&top, next.top, result);
    }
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
    Bits switch_to(Context& next, const Bits* result) {
        swapcontext(&state, &next.state);
        return *result;
    }
};

}  // namespace executor

#endif
