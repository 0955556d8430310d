// Takes over crash signals and a CPU-time alarm for the length of a launch.
#pragma once
#include <signal.h>
#include <sys/time.h>

#include <iterator>

namespace executor {

class SignalTrap {
    static constexpr int SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGVTALRM};

    struct sigaction previous_actions[std::size(SIGNALS)];
    stack_t previous_stack;
    itimerval previous_timer;
    char handler_stack[1 << 17];  // the fault may be a fiber's stack overflowing

public:
    void install(void (*handler)(int, siginfo_t*, void*), double tick_seconds) {
        stack_t stack = {};
        stack.ss_sp = handler_stack;
        stack.ss_size = sizeof handler_stack;
        sigaltstack(&stack, &previous_stack);

        struct sigaction action = {};
        action.sa_sigaction = handler;
        // The handler leaves by a jump, which would not unblock the signal.
        action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
        for (size_t i = 0; i < std::size(SIGNALS); ++i)
            sigaction(SIGNALS[i], &action, &previous_actions[i]);

        long microseconds = long(tick_seconds * 1e6);
        timeval tick = {microseconds / 1000000, suseconds_t(microseconds % 1000000)};
        itimerval timer = {tick, tick};
        setitimer(ITIMER_VIRTUAL, &timer, &previous_timer);
    }

    void remove() {
        setitimer(ITIMER_VIRTUAL, &previous_timer, nullptr);
        for (size_t i = 0; i < std::size(SIGNALS); ++i)
            sigaction(SIGNALS[i], &previous_actions[i], nullptr);
        sigaltstack(&previous_stack, nullptr);
    }
};

}  // namespace executor
